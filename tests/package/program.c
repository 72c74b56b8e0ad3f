/* A user's C program: the ranks start farside, meet and leave. */

#include <farside.h>

#include <stdio.h>

int main(int argc, char** argv) {
  farside_runtime* runtime = NULL;
  farside_team* world = NULL;
  if (farside_runtime_start(&argc, &argv, NULL, &runtime) != FARSIDE_OK ||
      farside_runtime_world(runtime, &world) != FARSIDE_OK ||
      farside_team_barrier(world) != FARSIDE_OK) {
    return 1;
  }
  printf("%d ranks met\n", farside_team_size(world));
  farside_team_release(world);
  return farside_runtime_shutdown(runtime) != FARSIDE_OK;
}
