/* Hands the library each struct that may grow, as the headers at hand lay it out. Each ends where
 * the process's memory does, so that a library which takes it to be longer crashes. */

#include <farside.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, #condition)
#define CALL(call) require((call) == FARSIDE_OK, #call)

static void require(bool holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "failed: %s; %s\n", what, farside_error_message());
    exit(EXIT_FAILURE);
  }
}

/* Not zeroed, since a program's padding need not be. */
static void* before_a_gap(size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  return memset(pages + page - size, 0xff, size);
}

static farside_status note_call(void* called) {
  *(bool*)called = true;
  return FARSIDE_OK;
}

static farside_window* make_window(const farside_team* world) {
  static const farside_element_type type = FARSIDE_INT64;
  static const farside_op op = FARSIDE_SUM;
  farside_declared_atomics* atomics = before_a_gap(sizeof *atomics);
  atomics->struct_size = sizeof *atomics;
  atomics->compare_swap = false;
  atomics->types = &type;
  atomics->ops = &op;
  atomics->type_count = atomics->op_count = 1;

  bool called = false;
  farside_window_options* options = before_a_gap(sizeof *options);
  *options = (farside_window_options){.struct_size = sizeof *options,
                                      .name = "structs",
                                      .alignment = 4096,
                                      .signals = 40,
                                      .nic_atomics = atomics,
                                      .unit = 8,
                                      .precondition = note_call,
                                      .precondition_argument = &called};
  farside_window* window = NULL;
  size_t unit = 0;
  CALL(farside_window_allocate(world, sizeof(int64_t), options, &window));
  CALL(farside_window_common_unit(window, &unit));
  REQUIRE(called && unit == 8 && (uintptr_t)farside_window_local(window) % 4096 == 0);
  return window;
}

static void add_under_a_lock(const farside_window* window, int rank) {
  const int64_t addend = 7;
  const farside_signal_update signal = {.slot = 39, .value = 1, .op = FARSIDE_SIGNAL_ADD};
  farside_operation* operation = before_a_gap(sizeof *operation);
  *operation = (farside_operation){.struct_size = sizeof *operation,
                                   .action = FARSIDE_ACTION_ACCUMULATE,
                                   .target = farside_at(rank, 0),
                                   .bytes = sizeof addend,
                                   .source = &addend,
                                   .type = FARSIDE_INT64,
                                   .op = FARSIDE_SUM,
                                   .signal = &signal};
  CALL(farside_lock(window, rank, FARSIDE_LOCK_SHARED | FARSIDE_LOCK_DEFERRED));
  CALL(farside_issue(window, operation));
  CALL(farside_unlock(window, rank));
}

static void find_contexts(const farside_setting_info* setting, void* found) {
  *(bool*)found |= strcmp(setting->variable, "FARSIDE_CONTEXTS") == 0 &&
                   strcmp(setting->value, "5") == 0 && !setting->must_agree;
}

int main(int argc, char** argv) {
  farside_settings* settings = NULL;
  bool found = false;
  CALL(farside_settings_create(&settings));
  CALL(farside_settings_set(settings, "contexts", "5"));
  CALL(farside_settings_describe(settings, find_contexts, &found));
  REQUIRE(found);

  farside_runtime* runtime = NULL;
  farside_team* world = NULL;
  CALL(farside_runtime_start(&argc, &argv, settings, &runtime));
  CALL(farside_runtime_world(runtime, &world));
  farside_window* window = make_window(world);
  add_under_a_lock(window, (farside_team_rank(world) + 1) % farside_team_size(world));
  CALL(farside_wait_signal(window, (farside_signal_condition){.slot = 39, .value = 1}, NULL));
  REQUIRE(*(const int64_t*)farside_window_local(window) == 7);
  REQUIRE(farside_put(window, &found, 1, farside_at(0, 8)) == FARSIDE_ERROR_OUT_OF_RANGE);

  farside_stats* stats = before_a_gap(sizeof *stats);
  stats->struct_size = sizeof *stats;
  CALL(farside_runtime_stats(runtime, stats));
  REQUIRE(stats->windows == 1 && stats->dropped_messages == 0);

  printf("headers %s, library %s\n", FARSIDE_VERSION_STRING, farside_version());
  CALL(farside_window_free(window));
  farside_team_release(world);
  farside_settings_release(settings);
  CALL(farside_runtime_shutdown(runtime));
  return EXIT_SUCCESS;
}
