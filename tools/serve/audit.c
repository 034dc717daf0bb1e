/* Lines wait in a bounded queue for one thread, which is the only one to block on stdout. */
#include "audit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "call.h"
#include "output.h"

#define MOST_WAITING MIB(16)

struct line {
    char *text;
    STAILQ_ENTRY(line) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static STAILQ_HEAD(, line) lines = STAILQ_HEAD_INITIALIZER(lines);
static _Atomic uint64_t waiting_bytes, lost;

static struct line *next_line(void)
{
    pthread_mutex_lock(&lock);
    while (STAILQ_EMPTY(&lines))
        pthread_cond_wait(&arrived, &lock);
    struct line *line = STAILQ_FIRST(&lines);
    STAILQ_REMOVE_HEAD(&lines, link);
    pthread_mutex_unlock(&lock);
    return line;
}

static void *write_lines(void *unused)
{
    for (struct line *line; (line = next_line());) {
        size_t size = strlen(line->text);
        lost += !write_whole(STDOUT_FILENO, line->text, size);
        waiting_bytes -= size;
        free(line->text);
        free(line);
    }
    return unused;
}

bool audit_start(void)
{
    return start_thread(write_lines, NULL);
}

void audit_write(json_t *record)
{
    char *text = json_line(record);
    if (waiting_bytes > MOST_WAITING) {
        lost++;
        free(text);
        return;
    }
    struct line *line = must(malloc(sizeof(*line)));
    line->text = text;
    waiting_bytes += strlen(text);
    pthread_mutex_lock(&lock);
    STAILQ_INSERT_TAIL(&lines, line, link);
    pthread_cond_signal(&arrived);
    pthread_mutex_unlock(&lock);
}

bool audit_is_flushed(void)
{
    return waiting_bytes == 0;
}

uint64_t audit_lines_lost(void)
{
    return lost;
}
