! Puts, gets, atomics, locks and events on OpenCoarrays.
program coarrays
  use iso_fortran_env, only: atomic_int_kind, event_type, lock_type
  implicit none
  real(8) :: halo(8)[*]
  integer, allocatable :: table(:, :)[:]
  integer(atomic_int_kind) :: counter[*]
  integer :: total[*]
  type(lock_type) :: mutex[*]
  type(event_type) :: ready[*]
  integer :: me, next, previous, i

  me = this_image()
  next = mod(me, num_images()) + 1
  previous = mod(me + num_images() - 2, num_images()) + 1
  allocate (table(4, 3)[*])
  table = reshape([(100 * me + i, i=1, 12)], [4, 3])
  halo = 0
  total = 0
  call atomic_define(counter, 0)
  sync all

  halo(1:8:2)[next] = [(real(me + i, 8), i=1, 4)]
  event post (ready[next])
  event wait (ready)
  if (any(nint(halo) /= [previous + 1, 0, previous + 2, 0, previous + 3, 0, previous + 4, 0])) &
    error stop 'wrong halo'
  if (any(table(2, :)[next] /= 100 * next + [2, 6, 10])) error stop 'wrong row'

  do i = 1, 10
    call atomic_add(counter[1], 1)
    lock (mutex[1])
    total[1] = total[1] + me
    unlock (mutex[1])
  end do
  sync all
  if (me == 1) then
    if (counter /= 10 * num_images()) error stop 'wrong counter'
    if (total /= 5 * num_images() * (num_images() + 1)) error stop 'wrong total'
  end if
  deallocate (table)
end program
