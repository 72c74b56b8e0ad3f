! One program for each of MPI's three Fortran bindings, chosen by BINDING: 77, 90 or 2008.
program bindings
#if BINDING == 2008
  use mpi_f08
#define HANDLE(name) type(name)
#else
#define HANDLE(name) integer
#endif
#if BINDING == 90
  use mpi
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
  HANDLE(MPI_Win) :: window
  HANDLE(MPI_Request) :: request
  HANDLE(MPI_Datatype) :: alternate
  double precision, asynchronous :: memory(6), source(3), fetched(3)
  integer(MPI_ADDRESS_KIND), parameter :: zero = 0, one = 1, bytes = 48
  integer(MPI_ADDRESS_KIND) :: address
  integer :: rank, ranks, next, previous, key, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)
  memory = 10
  source = rank + [1, 2, 3]
  call MPI_Win_create(memory, bytes, 8, MPI_INFO_NULL, MPI_COMM_WORLD, window, error)

  call MPI_Get_address(memory, address, error)
  call expect_attribute(MPI_WIN_BASE, address)
  call expect_attribute(MPI_WIN_SIZE, bytes)
  call expect_attribute(MPI_WIN_DISP_UNIT, 8 * one)
  call expect_attribute(MPI_WIN_CREATE_FLAVOR, MPI_WIN_FLAVOR_CREATE * one)
  call expect_attribute(MPI_WIN_MODEL, MPI_WIN_UNIFIED * one)
  call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, key, zero, error)
  call MPI_Win_set_attr(window, key, 77 * one, error)
  call expect_attribute(key, 77 * one)

  call MPI_Type_vector(3, 1, 2, MPI_DOUBLE_PRECISION, alternate, error)
  call MPI_Type_commit(alternate, error)
  call MPI_Win_fence(0, window, error)
  call MPI_Put(source, 3, MPI_DOUBLE_PRECISION, next, zero, 1, alternate, window, error)
  call MPI_Accumulate(source, 3, MPI_DOUBLE_PRECISION, next, one, 1, alternate, MPI_SUM, window, &
                      error)
  call MPI_Win_fence(0, window, error)
  if (any(nint(memory) /= previous + [1, 11, 2, 12, 3, 13])) error stop 'wrong put or accumulate'

  call MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window, error)
  call MPI_Rget(fetched, 3, MPI_DOUBLE_PRECISION, next, one, 1, alternate, window, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  if (any(nint(fetched) /= rank + [11, 12, 13])) error stop 'wrong get'
  call MPI_Win_unlock(next, window, error)

  call MPI_Type_free(alternate, error)
  call MPI_Win_free(window, error)
  call accumulate_kind_16()
  call MPI_Finalize(error)

contains

  ! The small terms are lost in any lesser precision.
  subroutine accumulate_kind_16()
    real(16), parameter :: small = 2.0_16**(-100)
    type :: wide
      sequence
      real(16) :: sum, least
      complex(16) :: product
      integer(16) :: whole
    end type
    type(wide), asynchronous :: held
    real(16), asynchronous :: term = small
    complex(16), asynchronous :: factor = (small, 1)
    integer(16), asynchronous :: addend = 2_16**70 - 1
    integer :: complex_bytes

    call MPI_Type_size(MPI_COMPLEX32, complex_bytes, error) ! conda-forge's Open MPI is built without
    held = wide(1, 2 * small, (1, 1), 1)
    call MPI_Win_create(held, 80 * one, 16, MPI_INFO_NULL, MPI_COMM_WORLD, window, error)
    call MPI_Win_fence(0, window, error)
    call MPI_Accumulate(term, 1, MPI_REAL16, next, zero, 1, MPI_REAL16, MPI_SUM, window, error)
    call MPI_Accumulate(term, 1, MPI_REAL16, next, one, 1, MPI_REAL16, MPI_MIN, window, error)
    if (complex_bytes /= 0) then
      call MPI_Accumulate(factor, 1, MPI_COMPLEX32, next, 2 * one, 1, MPI_COMPLEX32, MPI_PROD, &
                          window, error)
    end if
    if (HAS_INTEGER16) then
      call MPI_Accumulate(addend, 1, MPI_INTEGER16, next, 4 * one, 1, MPI_INTEGER16, MPI_SUM, &
                          window, error)
    end if
    call MPI_Win_fence(0, window, error)
    if (held%sum /= 1 + small .or. held%least /= small) error stop 'wrong real(16)'
    if (complex_bytes /= 0 .and. held%product /= (1, 1) * factor) error stop 'wrong complex(16)'
    if (HAS_INTEGER16 .and. held%whole /= 2_16**70) error stop 'wrong integer(16)'
    call MPI_Win_free(window, error)
  end subroutine

  subroutine expect_attribute(which, expected)
    integer, intent(in) :: which
    integer(MPI_ADDRESS_KIND), intent(in) :: expected
    integer(MPI_ADDRESS_KIND) :: value
    logical :: found
    call MPI_Win_get_attr(window, which, value, found, error)
    if (.not. found .or. value /= expected) then
      print *, 'attribute', which, found, value, expected
      error stop 'wrong attribute'
    end if
  end subroutine
end program
