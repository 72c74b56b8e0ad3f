/* Rank 1 gives up with a window open. Rank 0, which waits for it in a fence, must get an error. */

#include <farside.h>

#include <stdio.h>

int main(int argc, char** argv) {
  farside_runtime* runtime = NULL;
  farside_team* world = NULL;
  farside_window* window = NULL;
  MPI_Init(&argc, &argv);
  if (farside_runtime_start(NULL, NULL, NULL, &runtime) != FARSIDE_OK ||
      farside_runtime_world(runtime, &world) != FARSIDE_OK ||
      farside_window_allocate(world, 8, NULL, &window) != FARSIDE_OK) {
    fprintf(stderr, "%s\n", farside_error_message());
    return 1;
  }

  bool passed = true;
  if (farside_team_rank(world) == 0) {
    passed = farside_fence(window) == FARSIDE_ERROR_REVOKED && farside_error_rank() == 1;
    printf("the fence said: %s\n", farside_error_message());
  }
  farside_runtime_abandon(runtime);
  passed = farside_put(window, "", 1, farside_at(0, 0)) != FARSIDE_OK && passed;
  passed = farside_window_free(window) == FARSIDE_OK && passed; /* only the handle is left */
  farside_team_release(world);
  MPI_Finalize();
  return passed ? 0 : 1;
}
