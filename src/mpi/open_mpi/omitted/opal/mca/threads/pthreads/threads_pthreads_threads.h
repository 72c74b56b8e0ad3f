#ifndef FARSIDE_MPI_OPEN_MPI_OMITTED_THREADS_H
#define FARSIDE_MPI_OPEN_MPI_OMITTED_THREADS_H

/* As threads_pthreads_mutex.h. Open MPI declares this function static, so it needs a body. */

#include <sched.h>

static inline void opal_thread_yield(void) { sched_yield(); }

#endif
