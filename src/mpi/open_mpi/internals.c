/* In C, because these headers are not valid C++20. */

#include "ompi_config.h"

#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/osc/osc.h"
#include "ompi/request/request.h"
#include "ompi/win/win.h"

#include "mpi/open_mpi/internals.h"

/* Another build of the same release, such as one for debugging, lays its objects out anew. */
#define IS_AS_COMPILED(type) (OBJ_CLASS(type)->cls_sizeof == sizeof(type))

static int free_nothing(ompi_win_t* window) {
  (void)window;
  return OMPI_SUCCESS;
}

MPI_Win farside_ompi_make_shell(void) {
  static ompi_osc_base_module_t module = {.osc_free = free_nothing};
  ompi_win_t* window = IS_AS_COMPILED(ompi_win_t) ? OBJ_NEW(ompi_win_t) : NULL;
  if (window == NULL) {
    return MPI_WIN_NULL;
  }
  window->super.s_info = NULL;
  window->w_osc_module = &module;
  window->w_group = MPI_GROUP_EMPTY;
  OBJ_RETAIN(window->w_group);
  window->w_f_to_c_index = opal_pointer_array_add(&ompi_mpi_windows, window);
  if (window->w_f_to_c_index < 0) {
    ompi_win_free(window);
    return MPI_WIN_NULL;
  }
  return window;
}

void farside_ompi_blame(MPI_Request request, MPI_Win window) {
  if (IS_AS_COMPILED(ompi_request_t)) {
    request->req_type = window != MPI_WIN_NULL ? OMPI_REQUEST_WIN : OMPI_REQUEST_GEN;
    request->req_mpi_object.win = window;
  }
}

uintptr_t farside_ompi_type_identity(MPI_Datatype type) {
  return IS_AS_COMPILED(ompi_datatype_t) ? (uintptr_t)type->args : 0;
}
