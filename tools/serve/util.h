/* Memory, time and threads, as the whole server uses them. */
#ifndef MAYFLY_SERVE_UTIL_H
#define MAYFLY_SERVE_UTIL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MIB(count)    ((uint64_t)(count) << 20)
#define NEVER         INT64_MAX

#define THREAD_STACK_SIZE (512u << 10)
#define ID_SIZE           17

/* Ends the server if an allocation has failed. Each is bounded, so none is a client's doing. */
void *must(void *allocated);

/* Zeroed memory that is all freed together. NULL is an empty one. */
struct scratch;
void *scratch_take(struct scratch **scratch, size_t size);
char *scratch_copy(struct scratch **scratch, const char *data, size_t size); /* adds a NUL */
void scratch_free(struct scratch **scratch);

int64_t now_ms(void); /* monotonic */

/* As RFC 3339 has it, in UTC. */
#define TIMESTAMP_SIZE 32
void timestamp(char text[TIMESTAMP_SIZE]);

void random_id(char id[ID_SIZE]);

bool start_thread(void *(*run)(void *), void *argument);

/* Waits for a signal, or for as long as may pass before looking whether a client has left. */
void wait_briefly(pthread_cond_t *condition, pthread_mutex_t *lock);

#endif
