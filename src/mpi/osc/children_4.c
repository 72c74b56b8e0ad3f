/* How spawned children get their parent's settings under Open MPI 4.1. */

#include "ompi_config.h"

#include "opal/mca/pmix/pmix.h"
#include "opal/util/argv.h"

#include "mpi/osc/glue.h"

#include <string.h>

static opal_pmix_base_module_spawn_fn_t host_spawn;

/* MPI_Comm_spawn and MPI_Comm_spawn_multiple end here, in every language. */
static int spawn(opal_list_t* job_info, opal_list_t* children, opal_jobid_t* job) {
  opal_pmix_app_t* child = NULL;
  OPAL_LIST_FOREACH(child, children, opal_pmix_app_t) { farside_osc_bequeath(child); }
  return host_spawn(job_info, children, job);
}

void farside_osc_add_variable(void* child, const char* variable) {
  char*** variables = &((opal_pmix_app_t*)child)->env;
  for (char** set = *variables; set != NULL && *set != NULL; ++set) {
    if (strncmp(*set, variable, strcspn(variable, "=") + 1) == 0) {
      return;
    }
  }
  opal_argv_append_nosize(variables, variable);
}

void farside_osc_start_inheritance(void) {
  if (opal_pmix.spawn != NULL && opal_pmix.spawn != spawn) {
    host_spawn = opal_pmix.spawn;
    opal_pmix.spawn = spawn;
  }
}
