#include "catalog.hpp"
#include "native_api.hpp"
#include "suite.hpp"

namespace bench {

Suite native_suite() {
  return {catalog<NativeWindow>(), []() -> std::unique_ptr<World> {
            return std::make_unique<NativeWorld>(farside::Runtime{MPI_COMM_WORLD});
          }};
}

} // namespace bench
