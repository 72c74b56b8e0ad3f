#ifndef FARSIDE_TESTS_DEVICE_DRIVER_H
#define FARSIDE_TESTS_DEVICE_DRIVER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* 64 KiB of each. */
void* device_memory(void);
void* managed_memory(void);
/* How often the driver has been asked about an address. */
long driver_queries(void);

#ifdef __cplusplus
}
#endif

#endif
