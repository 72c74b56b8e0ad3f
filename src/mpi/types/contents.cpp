#include "mpi/types/contents.hpp"

#include "mpi/failure.hpp"
#include "mpi/host_library.hpp"
#include "mpi/open_mpi/internals.h"

namespace farside::mpi {
namespace {

struct Envelope {
  int combiner = MPI_COMBINER_NAMED;
  std::size_t integers = 0;
  std::size_t addresses = 0;
  std::size_t counts = 0;
  std::size_t types = 0;
};

Envelope envelope_of(MPI_Datatype type) {
  const auto count_of = [](MPI_Count number) { return static_cast<std::size_t>(number); };
  int combiner = 0;
#if MPI_VERSION >= 4
  MPI_Count integers = 0, addresses = 0, counts = 0, types = 0;
  check_host(PMPI_Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &combiner),
             "MPI_Type_get_envelope");
#else
  int integers = 0, addresses = 0, counts = 0, types = 0;
  check_host(PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner),
             "MPI_Type_get_envelope");
#endif
  return {combiner, count_of(integers), count_of(addresses), count_of(counts), count_of(types)};
}

} // namespace

HostType::HostType(MPI_Datatype handle, bool owned)
    : handle_{handle}, combiner_{envelope_of(handle).combiner}, owned_{owned && !is_predefined()} {}

HostType::~HostType() {
  if (owned_) {
    PMPI_Type_free(&handle_);
  }
}

bool HostType::is_predefined() const noexcept {
  return combiner_ == MPI_COMBINER_NAMED || combiner_ == MPI_COMBINER_F90_INTEGER ||
         combiner_ == MPI_COMBINER_F90_REAL || combiner_ == MPI_COMBINER_F90_COMPLEX;
}

std::size_t HostType::size() const {
  MPI_Count size = 0;
  check_host(PMPI_Type_size_x(handle_, &size), "MPI_Type_size_x");
  return static_cast<std::size_t>(size);
}

std::int64_t HostType::extent() const {
  MPI_Count lower_bound = 0, extent = 0;
  check_host(PMPI_Type_get_extent_x(handle_, &lower_bound, &extent), "MPI_Type_get_extent_x");
  return extent;
}

std::uintptr_t HostType::identity() const noexcept {
#if defined(OPEN_MPI)
  return is_predefined() ? reinterpret_cast<std::uintptr_t>(handle_)
                         : farside_ompi_type_identity(handle_);
#elif defined(MPICH)
  return static_cast<std::uint32_t>(PMPI_Type_c2f(handle_));
#else
  // MPICH hands out the types that it holds. Another host may hand out copies, and reuse handles.
  static const bool is_mpich = library_version().starts_with("MPICH");
  return is_mpich || is_predefined() ? reinterpret_cast<std::uintptr_t>(handle_) : 0;
#endif
}

Arguments::Arguments(HostType type) {
  const Envelope envelope = envelope_of(type.handle());
  std::vector<int> integers(envelope.integers);
  std::vector<MPI_Aint> addresses(envelope.addresses);
  std::vector<MPI_Count> counts(envelope.counts);
  std::vector<MPI_Datatype> types(envelope.types);
  types_.reserve(types.size());
#if MPI_VERSION >= 4
  const int code = PMPI_Type_get_contents_c(
      type.handle(), std::ssize(integers), std::ssize(addresses), std::ssize(counts),
      std::ssize(types), integers.data(), addresses.data(), counts.data(), types.data());
#else
  const int code = PMPI_Type_get_contents(
      type.handle(), static_cast<int>(integers.size()), static_cast<int>(addresses.size()),
      static_cast<int>(types.size()), integers.data(), addresses.data(), types.data());
#endif
  check_host(code, "MPI_Type_get_contents");
  for (MPI_Datatype inner : types) {
    types_.emplace_back(inner, true);
  }
  numbers_.assign(integers.begin(), integers.end());
  numbers_.insert(numbers_.end(), addresses.begin(), addresses.end());
  // Large counts go where the constructor's plain form has them.
  const auto place = envelope.combiner == MPI_COMBINER_SUBARRAY ? numbers_.begin() + 1
                     : envelope.combiner == MPI_COMBINER_DARRAY ? numbers_.begin() + 3
                                                                : numbers_.end();
  numbers_.insert(place, counts.begin(), counts.end());
}

} // namespace farside::mpi
