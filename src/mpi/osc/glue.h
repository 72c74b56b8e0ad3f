#ifndef FARSIDE_MPI_OSC_GLUE_H
#define FARSIDE_MPI_OSC_GLUE_H

/* Between the C files, which have what needs Open MPI's C-only headers, and the C++ files. */

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In component.c. The first says whether Open MPI is ending, and frees what the program left. */
int farside_osc_is_ending(void);
void farside_osc_set_module(MPI_Win window, void* module);
void farside_osc_clear_info(MPI_Win window);
/* Has the window report `value` for `key`, and call farside_osc_set_hint when that is set. */
void farside_osc_publish_hint(MPI_Win window, const char* key, const char* value);

/* In children_4.c or children_5.c, by Open MPI's release. The first is called in MPI_Init. */
void farside_osc_start_inheritance(void);
/* Gives NAME=VALUE to a child that is about to be spawned, unless the program has set NAME for it.
 */
void farside_osc_add_variable(void* child, const char* variable);

/* In pool.c. */
void farside_osc_open_pool(void);
void farside_osc_close_pool(void);

/* In module.cpp. These return MPI's error classes. */
int farside_osc_create(MPI_Win window, void** base, size_t size, int unit, MPI_Comm communicator,
                       MPI_Info info, int flavor);
/* Returns the value in effect, which stays valid until this thread's next call. */
const char* farside_osc_set_hint(MPI_Win window, const char* key, const char* value);
/* Adds the variables that `child` inherits. */
void farside_osc_bequeath(void* child);
void farside_osc_finalize(void);
/* Null if there is no memory. */
void* farside_osc_allocate(size_t bytes, size_t alignment);
void farside_osc_free(void* memory);

/* In variables.cpp. `component` is an mca_base_component_t. */
void farside_osc_register_settings(const void* component);
void farside_osc_read_parameters(void);

#ifdef __cplusplus
}
#endif

#endif
