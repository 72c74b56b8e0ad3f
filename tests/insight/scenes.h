/* What the programs of jobs.sh share. */
#pragma once

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct Scene {
  const char* name;
  void (*run)(void);
};

/* Both lists end in a null name. */
static inline void play(const struct Scene* scenes, char** names) {
  for (; *names != NULL; ++names) {
    const struct Scene* scene = scenes;
    while (scene->name != NULL && strcmp(scene->name, *names) != 0) {
      ++scene;
    }
    if (scene->name == NULL) {
      abort();
    }
    scene->run();
    (void)fflush(stdout);
  }
}

/* Until jobs.sh has seen what the other ranks say. The test's time limit is the only limit. */
static inline void await_cue(void) {
  const char* const file = getenv("TEST_CUE");
  while (file != NULL && access(file, F_OK) != 0) {
    usleep(2000);
  }
}
