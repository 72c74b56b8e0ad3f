#include "mpi/types/datatype.hpp"

#include "mpi/failure.hpp"

#include <memory>
#include <mutex>

namespace farside::mpi {
namespace {

constinit HandleMap<MPI_Datatype, const Datatype> other_types;
std::mutex learning_mutex;
int type_key = MPI_KEYVAL_INVALID; ///< under that mutex

/// The host calls this before it reuses a derived type's handle.
int forget(MPI_Datatype type, int /*key*/, void* value, void* /*extra*/) {
  const std::unique_ptr<const Datatype> datatype{static_cast<const Datatype*>(value)};
  other_types.erase(type, datatype.get());
  return MPI_SUCCESS;
}

const Datatype* find_known(MPI_Datatype type) {
  const Datatype* other = other_types.find(type);
  return other != nullptr ? other : plain_types.find(type);
}

const Datatype& learn(MPI_Datatype type) {
  if (type == MPI_DATATYPE_NULL || type == MPI_Datatype{}) {
    refuse(MPI_ERR_TYPE, "a datatype is MPI_DATATYPE_NULL");
  }
  auto datatype = std::make_unique<Datatype>(flatten(type));
  if (datatype->predefined && datatype->data.size == 0) {
    refuse(MPI_ERR_TYPE, "a predefined datatype has no bytes: the host MPI was built without it");
  }

  const std::lock_guard lock{learning_mutex};
  if (const Datatype* known = find_known(type)) {
    return *known; // another thread was quicker
  }
  if (datatype->predefined) {
    (datatype->data.dense ? plain_types : other_types).insert(type, datatype.get());
    return *datatype.release();
  }
  if (type_key == MPI_KEYVAL_INVALID) {
    check_host(PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget, &type_key, nullptr),
               "MPI_Type_create_keyval");
  }
  check_host(PMPI_Type_set_attr(type, type_key, datatype.get()), "MPI_Type_set_attr");
  Datatype* const owned_by_host = datatype.release();
  other_types.insert(type, owned_by_host);
  return *owned_by_host;
}

} // namespace

constinit HandleMap<MPI_Datatype, const Datatype> plain_types;

const Datatype& find_datatype(MPI_Datatype type) {
  const Datatype* known = find_known(type);
  return known != nullptr ? *known : learn(type);
}

void forget_derived_types() noexcept {
  const std::lock_guard lock{learning_mutex};
  other_types.erase_if([](const Datatype& type) { return !type.predefined; });
  type_key = MPI_KEYVAL_INVALID;
}

} // namespace farside::mpi
