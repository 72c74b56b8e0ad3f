#ifndef FARSIDE_MPI_OPEN_MPI_OMITTED_MUTEX_H
#define FARSIDE_MPI_OPEN_MPI_OMITTED_MUTEX_H

/* Open MPI 5.0's installed headers include one of this name, which it does not install. The types
 * fix the layout of a window. farside calls none of the functions, so they are only declared. */

#include <pthread.h>
#include <stdbool.h>

typedef pthread_mutex_t opal_thread_internal_mutex_t;
typedef pthread_cond_t opal_thread_internal_cond_t;

void opal_thread_internal_mutex_lock(pthread_mutex_t* mutex);
int opal_thread_internal_mutex_trylock(pthread_mutex_t* mutex);
void opal_thread_internal_mutex_unlock(pthread_mutex_t* mutex);
int opal_thread_internal_mutex_init(pthread_mutex_t* mutex, bool is_recursive);
void opal_thread_internal_mutex_destroy(pthread_mutex_t* mutex);
int opal_thread_internal_cond_init(pthread_cond_t* condition);
void opal_thread_internal_cond_signal(pthread_cond_t* condition);
void opal_thread_internal_cond_destroy(pthread_cond_t* condition);

#endif
