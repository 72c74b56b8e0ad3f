/* A token goes round all ranks, as a put with a signal, and each rank adds its number to it. */

#include <farside.h>

#include <stdio.h>
#include <stdlib.h>

enum { laps = 100 };

static void check(farside_status status) {
  if (status != FARSIDE_OK) {
    fprintf(stderr, "ring: %s\n", farside_error_message());
    exit(EXIT_FAILURE);
  }
}

int main(int argc, char** argv) {
  farside_runtime* runtime;
  farside_team* world;
  farside_window* window;
  check(farside_runtime_start(&argc, &argv, NULL, &runtime));
  check(farside_runtime_world(runtime, &world));
  check(farside_window_allocate(world, sizeof(int64_t), NULL, &window));

  const int rank = farside_team_rank(world);
  const int size = farside_team_size(world);
  const int64_t* const inbox = farside_window_local(window);
  const farside_signal_update arrival = {.slot = 0, .value = 1, .op = FARSIDE_SIGNAL_ADD};
  farside_signal_condition turn = {.slot = 0, .value = 0, .compare = FARSIDE_COMPARE_AT_LEAST};

  /* Rank 0 has the token at first, and gets it back at the end of each lap. */
  for (uint64_t lap = 0; lap < laps; ++lap) {
    turn.value = rank == 0 ? lap : lap + 1;
    check(farside_wait_signal(window, turn, NULL));
    const int64_t token = *inbox + rank + 1;
    check(farside_put_signal(window, &token, sizeof token, farside_at((rank + 1) % size, 0),
                             arrival));
  }
  check(farside_fence(window));

  const bool correct = rank != 0 || *inbox == (int64_t)laps * size * (size + 1) / 2;
  if (rank == 0) {
    printf("ring: %s token=%lld\n", correct ? "ok" : "WRONG", (long long)*inbox);
  }
  check(farside_window_free(window));
  farside_team_release(world);
  check(farside_runtime_shutdown(runtime));
  return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
