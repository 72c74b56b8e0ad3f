/* Built twice: as a library that has an MPI's name, and as a program that needs that library. */

int stranger(void);

#ifdef LIBRARY
int stranger(void) { return 0; }
#else
int main(void) { return stranger(); }
#endif
