/* scripts/sanitize preloads this, so that the leak check at exit can still name MPI's plug-ins. */

int dlclose(void* library) {
  (void)library;
  return 0;
}
