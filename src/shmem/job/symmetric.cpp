#include "shmem/job/symmetric.hpp"

#include "shmem/job/executable.hpp"
#include "shmem/job/job.hpp"

#include <sstream>

namespace farside::shmem {
namespace {

std::string address_text(const void* memory) { return (std::ostringstream{} << memory).str(); }

} // namespace

constinit Symmetric symmetric;

std::optional<std::uint64_t> find_offset(const void* memory, std::size_t bytes) {
  const std::uint64_t offset = usual_offset(memory, bytes);
  return offset != unusual ? offset : job().heap.offset_of(memory, bytes);
}

std::uint64_t offset_the_long_way(const void* memory, std::size_t bytes) {
  if (const std::optional<std::uint64_t> offset = find_offset(memory, bytes)) {
    return *offset;
  }
  if (find_offset(memory, 1)) {
    fail(ErrorCode::out_of_range, bytes, bytes == SIZE_MAX ? " bytes or more" : " bytes", " at ",
         address_text(memory), " run past the end of the symmetric memory there");
  }
  fail(ErrorCode::out_of_range, "the address ", address_text(memory),
       is_constant(memory, 1) ? " is that of a constant"
                              : " is not symmetric: it is neither in a block from shmem_malloc nor "
                                "a global or static variable of the executable");
}

void refuse_misaligned(const void* memory, std::size_t bytes) {
  fail(ErrorCode::invalid_argument, "the address ", address_text(memory), " is not aligned to ",
       bytes, " bytes");
}

} // namespace farside::shmem
