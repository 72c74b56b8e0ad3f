/* The component that Open MPI loads. In C, because win.h is not valid C++20. */

#include "ompi_config.h"

#include "ompi/errhandler/errhandler.h"
#include "ompi/info/info.h"
#include "ompi/mca/osc/osc.h"
#include "ompi/win/win.h"
#include "opal/util/info_subscriber.h"

#include "mpi/osc/glue.h"

#include <stdio.h>
#include <string.h>

/* Above rdma's 101, so that installing the component is enough to choose it. */
static int priority = 110;

static int register_parameters(void);

/* Other releases load this component without complaint, but lay their structures out anew. */
static bool is_own_version(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length = 0;
  int major = OMPI_MAJOR_VERSION;
  int minor = OMPI_MINOR_VERSION;
  PMPI_Get_library_version(version, &length);
  if (sscanf(version, "Open MPI v%d.%d", &major, &minor) == 2 && major == OMPI_MAJOR_VERSION &&
      minor == OMPI_MINOR_VERSION) {
    return true;
  }
  (void)fprintf(stderr,
                "farside warning: the osc component was built for Open MPI %d.%d and declines to "
                "run under %.*s; build farside for this MPI and use farside-run\n",
                OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, (int)strcspn(version, ",\n"), version);
  return false;
}

static int init(bool progress_threads, bool mpi_threads) {
  (void)progress_threads;
  (void)mpi_threads;
  farside_osc_start_inheritance();
  farside_osc_read_parameters();
  farside_osc_open_pool();
  return OMPI_SUCCESS;
}

static int query(ompi_win_t* window, void** base, size_t size, int unit, MPI_Comm communicator,
                 opal_info_t* info, int flavor) {
  (void)window, (void)base, (void)size, (void)unit, (void)communicator, (void)info, (void)flavor;
  return priority;
}

static int create(ompi_win_t* window, void** base, size_t size, int unit, MPI_Comm communicator,
                  opal_info_t* info, int flavor, int* model) {
  *model = MPI_WIN_UNIFIED;
#if OMPI_MAJOR_VERSION < 5
  /* An MPI_Info begins with its opal_info_t. */
  return farside_osc_create(window, base, size, unit, communicator, (MPI_Info)info, flavor);
#else
  /* This is the window's own copy, and no MPI_Info stands behind it. Hints may be ignored, so a
   * rank without the memory for them still joins the others. */
  MPI_Info hints = ompi_info_allocate();
  if (hints == NULL) {
    return farside_osc_create(window, base, size, unit, communicator, MPI_INFO_NULL, flavor);
  }
  opal_info_t* copy = &hints->super;
  opal_info_dup(info, &copy);
  const int code = farside_osc_create(window, base, size, unit, communicator, hints, flavor);
  ompi_info_free(&hints);
  return code;
#endif
}

static int finalize(void) {
  farside_osc_close_pool();
  farside_osc_finalize();
  return OMPI_SUCCESS;
}

__attribute__((visibility("default"))) ompi_osc_base_component_t mca_osc_farside_component = {
    .osc_version = {OMPI_OSC_BASE_VERSION_3_0_0, .mca_component_name = "farside",
                    MCA_BASE_MAKE_VERSION(component, FARSIDE_MAJOR, FARSIDE_MINOR, FARSIDE_PATCH),
                    .mca_register_component_params = register_parameters},
    .osc_data = {.param_field = MCA_BASE_METADATA_PARAM_NONE},
    .osc_init = init,
    .osc_query = query,
    .osc_select = create,
    .osc_finalize = finalize,
};

static int register_parameters(void) {
  if (!is_own_version()) {
    return OMPI_ERR_NOT_AVAILABLE;
  }
  const mca_base_component_t* component = &mca_osc_farside_component.osc_version;
  mca_base_component_var_register(component, "priority", "The component with the highest is used.",
                                  MCA_BASE_VAR_TYPE_INT, NULL, 0, 0, OPAL_INFO_LVL_1,
                                  MCA_BASE_VAR_SCOPE_ALL_EQ, &priority);
  farside_osc_register_settings(component);
  return OMPI_SUCCESS;
}

int farside_osc_is_ending(void) {
#if OMPI_MAJOR_VERSION < 5
  int finalized = 0;
  PMPI_Finalized(&finalized);
  return finalized;
#else
  return ompi_instance_count == 0; /* the world counts as one, and a session may outlast it */
#endif
}

void farside_osc_set_module(MPI_Win window, void* module) { window->w_osc_module = module; }

void farside_osc_clear_info(MPI_Win window) {
  OBJ_RELEASE(window->super.s_info);
  window->super.s_info = OBJ_NEW(opal_info_t);
}

#if OMPI_MAJOR_VERSION < 5

static char* hint_changed(opal_infosubscriber_t* window, char* key, char* value) {
  return (char*)farside_osc_set_hint((MPI_Win)window, key, value);
}

void farside_osc_publish_hint(MPI_Win window, const char* key, const char* value) {
  /* Open MPI cannot follow changes to the longest keys, none of which may change. */
  if (strlen(OPAL_INFO_SAVE_PREFIX) + strlen(key) < OPAL_MAX_INFO_KEY) {
    opal_infosubscribe_subscribe(&window->super, (char*)key, (char*)value, hint_changed);
  } else {
    opal_info_set(window->super.s_info, key, value);
  }
}

#else

static const char* hint_changed(opal_infosubscriber_t* window, const char* key, const char* value) {
  return farside_osc_set_hint((MPI_Win)window, key, value);
}

void farside_osc_publish_hint(MPI_Win window, const char* key, const char* value) {
  opal_infosubscribe_subscribe(&window->super, key, value, hint_changed);
}

#endif
