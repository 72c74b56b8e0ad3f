/* How spawned children get their parent's settings under Open MPI 5.0. A component cannot step into
 * its spawn, but that hands on every OMPI_MCA_ variable, so the others travel under such names. */

#include "ompi_config.h"

#include "opal/util/argv.h"

#include "mpi/osc/glue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HANDED_ON "OMPI_MCA_"
#define DISGUISE HANDED_ON "farside_inherited_"

static bool starts_with(const char* text, const char* beginning) {
  return strncmp(text, beginning, strlen(beginning)) == 0;
}

/* Sets NAME=VALUE with `prefix` before the name. */
static void set_variable(const char* prefix, const char* variable, bool replaces) {
  const int length = (int)strcspn(variable, "=");
  char* name = NULL;
  if (variable[length] != '=') {
    return;
  }
  if (asprintf(&name, "%s%.*s", prefix, length, variable) < 0) {
    name = NULL;
  }
  if (name == NULL || setenv(name, variable + length + 1, replaces) != 0) {
    (void)fprintf(stderr, "farside warning: no memory to hand %s on to spawned processes\n",
                  variable);
  }
  free(name);
}

void farside_osc_add_variable(void* child, const char* variable) {
  (void)child; /* all get the same */
  if (!starts_with(variable, HANDED_ON)) {
    set_variable(DISGUISE, variable, true);
  } else if (starts_with(variable, HANDED_ON "mca_base_component_path=")) {
    /* The launcher overwrites this one in a child, but not its full name, which is read first. */
    set_variable(HANDED_ON "opal_", variable + strlen(HANDED_ON), false);
  }
}

/* What the program itself has set for this child holds. */
static void inherit(void) {
  char** const variables = opal_argv_copy(environ); /* which setenv moves */
  for (char** each = variables; each != NULL && *each != NULL; ++each) {
    if (starts_with(*each, DISGUISE)) {
      set_variable("", *each + strlen(DISGUISE), false);
    }
  }
  opal_argv_free(variables);
}

void farside_osc_start_inheritance(void) {
  if (getenv("OMPI_PARENT_PORT") != NULL) {
    inherit();
  }
  farside_osc_bequeath(NULL);
}
