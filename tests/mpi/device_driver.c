/* Stands in for CUDA's driver, as libcuda.so.1. Its device memory cannot be read or written, so a
 * library that touches it crashes, as it would on a GPU. */

#include "mpi/device_driver.h"

#include <stdint.h>
#include <sys/mman.h>

enum { memory_type = 2, is_managed = 8, on_device = 2, bytes = 1 << 16 };

static char* device;
static char managed[bytes];
static long queries;

void* device_memory(void) {
  if (device == NULL) {
    device = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  return device;
}

void* managed_memory(void) { return managed; }
long driver_queries(void) { return queries; }

int cuPointerGetAttributes(unsigned count, const int* attributes, void** values,
                           uintptr_t address) {
  const int in_managed = address - (uintptr_t)managed < bytes;
  const int in_device = device != NULL && address - (uintptr_t)device < bytes;
  ++queries;
  for (unsigned i = 0; i < count; ++i) {
    if (attributes[i] == memory_type) {
      *(unsigned*)values[i] = in_device || in_managed ? on_device : 0;
    } else if (attributes[i] == is_managed) {
      *(unsigned*)values[i] = (unsigned)in_managed;
    } else {
      return 1;
    }
  }
  return 0;
}
