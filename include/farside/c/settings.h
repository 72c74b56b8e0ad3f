#ifndef FARSIDE_C_SETTINGS_H
#define FARSIDE_C_SETTINGS_H

/* Settings, and what farside finds on this machine. These calls are local and need no runtime.
 * Null settings stand for the defaults. What a `visit` function is shown lasts until it returns,
 * and has the `struct_size` of the library's version. */

#include <farside/c/base.h>

FARSIDE_C_API farside_status farside_settings_create(farside_settings** settings);
FARSIDE_C_API void farside_settings_release(farside_settings* settings);
/* By name or by variable, in the words that the variable takes. */
FARSIDE_C_API farside_status farside_settings_set(farside_settings* settings, const char* name,
                                                  const char* value);
/* Applies the FARSIDE_* variables, as a runtime does when it starts. */
FARSIDE_C_API farside_status farside_settings_apply_environment(farside_settings* settings);

typedef struct {
  size_t struct_size;
  const char* name;
  const char* variable;
  const char* choices;
  const char* default_value;
  const char* value;
  const char* help;
  bool must_agree;
} farside_setting_info;

FARSIDE_C_API farside_status farside_settings_describe(const farside_settings* settings,
                                                       void (*visit)(const farside_setting_info*,
                                                                     void*),
                                                       void* argument);

FARSIDE_C_API const char* farside_version(void);

typedef struct {
  size_t struct_size;
  int numa_node; /* -1 if the process may run on several */
  int numa_nodes;
  int cores;
  const char* const* nics; /* the nearest first */
  size_t nic_count;
} farside_locality_info;

FARSIDE_C_API farside_status farside_locality(void (*visit)(const farside_locality_info*, void*),
                                              void* argument);

/* A back end, with an empty `provider`, or one of the providers that follow it. */
typedef struct {
  size_t struct_size;
  const char* backend;
  const char* version;
  const char* provider;
  const char* device;
  const char* problem; /* why it cannot be used; empty if it can */
} farside_backend_info;

FARSIDE_C_API farside_status farside_probe_backends(const farside_settings* settings,
                                                    void (*visit)(const farside_backend_info*,
                                                                  void*),
                                                    void* argument);

#endif
