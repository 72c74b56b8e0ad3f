/* A memory pool of Open MPI's, by which MPI_Alloc_mem gives memory that the node's ranks can map.
 *
 * It joins the others only after the host's transports have chosen theirs. MPI_Alloc_mem asks them
 * all for each buffer, and falls back to malloc if the one that it takes has no memory. */

#include "ompi_config.h"

#include "opal/mca/base/base.h"
#include "opal/mca/mpool/base/base.h"

#include "mpi/osc/glue.h"

#include <stddef.h>

static void* allocate(mca_mpool_base_module_t* pool, size_t bytes, size_t alignment,
                      uint32_t flags) {
  (void)pool, (void)flags;
  return farside_osc_allocate(bytes, alignment);
}

static void release(mca_mpool_base_module_t* pool, void* memory) {
  (void)pool;
  farside_osc_free(memory);
}

static mca_mpool_base_component_t pool_component;
static mca_mpool_base_module_t pool_module = {
    .mpool_component = &pool_component, .mpool_alloc = allocate, .mpool_free = release};

/* A program that gives hints wants a pool that knows them. */
static int query_pool(const char* hints, int* rank, mca_mpool_base_module_t** module) {
  const int above_the_default_pool = 51;
  *rank = above_the_default_pool;
  *module = &pool_module;
  return hints == NULL || hints[0] == '\0' ? OPAL_SUCCESS : OPAL_ERR_NOT_FOUND;
}

static mca_mpool_base_component_t pool_component = {
    .mpool_version = {.mca_type_name = "mpool", .mca_component_name = "farside"},
    .mpool_query = query_pool};
static mca_base_component_list_item_t pool_entry;

void farside_osc_open_pool(void) {
  if (pool_entry.cli_component == NULL && mca_base_framework_is_open(&opal_mpool_base_framework)) {
    OBJ_CONSTRUCT(&pool_entry, mca_base_component_list_item_t);
    pool_entry.cli_component = &pool_component.mpool_version;
    opal_list_append(&opal_mpool_base_framework.framework_components, &pool_entry.super);
  }
}

void farside_osc_close_pool(void) {
  if (pool_entry.cli_component != NULL) {
    opal_list_remove_item(&opal_mpool_base_framework.framework_components, &pool_entry.super);
    pool_entry.cli_component = NULL;
    OBJ_DESTRUCT(&pool_entry);
  }
}
