/* A shelf for each of the shapes that were used last, each refilled by a thread of its own. */
#include "pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "admission.h"
#include "config.h"
#include "say.h"
#include "util.h"

#define SHELVES 8

/* An image is replaced by a rename, so its name alone does not say what a clone has. */
struct edition {
    ino_t inode;
    struct timespec modified;
};

struct clone {
    mayfly_sandbox *sandbox;
    struct edition edition;
    struct clone *next;
};

struct shelf {
    struct mayfly_options options; /* its image is NULL if the shelf is unused */
    struct scratch *strings;
    struct clone *clones;
    int64_t used_ms;
    unsigned count;
    bool refilling; /* a thread is reading `options` */
    bool failed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shelf shelves[SHELVES];
static unsigned ready, being_made;

static struct edition edition_of(const char *image)
{
    struct stat status = {0};
    char *path;
    if (mayfly_path(MAYFLY_IMAGES, image, &path) == 0) {
        stat(path, &status);
        free(path);
    }
    return (struct edition){status.st_ino, status.st_mtim};
}

/* A snapshot's processes would run on while it waited, and the wasm tier has nothing to boot. */
static bool can_be_pooled(const struct mayfly_options *options)
{
    return config.pool > 0 && options->image && !options->cold;
}

static size_t rule_count(const char *const *rules)
{
    size_t count = 0;
    while (rules && rules[count])
        count++;
    return count;
}

static bool is_alike(const struct mayfly_options *one, const struct mayfly_options *other)
{
    size_t rules = rule_count(one->allow);
    bool alike = one->image && strcasecmp(one->image, other->image) == 0 &&
                 one->tier == other->tier && one->cpus == other->cpus &&
                 one->memory_bytes == other->memory_bytes && one->disk_bytes == other->disk_bytes &&
                 rules == rule_count(other->allow);
    for (size_t i = 0; alike && i < rules; i++)
        alike = strcmp(one->allow[i], other->allow[i]) == 0;
    return alike;
}

static void destroy_all(struct clone *clones)
{
    for (struct clone *next; clones; clones = next) {
        next = clones->next;
        mayfly_destroy(clones->sandbox);
        free(clones);
    }
}

/* --- All of these hold the lock. --- */

static struct shelf *find_shelf(const struct mayfly_options *options)
{
    for (struct shelf *shelf = shelves; shelf < shelves + SHELVES; shelf++) {
        if (is_alike(&shelf->options, options))
            return shelf;
    }
    return NULL;
}

static void move_one(struct shelf *shelf, struct clone **to)
{
    struct clone *clone = shelf->clones;
    shelf->clones = clone->next;
    shelf->count--;
    ready--;
    clone->next = *to;
    *to = clone;
}

static struct shelf *least_used(bool with_clones)
{
    struct shelf *found = NULL;
    for (struct shelf *shelf = shelves; shelf < shelves + SHELVES; shelf++) {
        if ((with_clones ? shelf->count > 0 : !shelf->refilling) &&
            (!found || shelf->used_ms < found->used_ms))
            found = shelf;
    }
    return found;
}

static void relabel(struct shelf *shelf, const struct mayfly_options *options)
{
    scratch_free(&shelf->strings);
    size_t count = rule_count(options->allow);
    const char **rules = scratch_take(&shelf->strings, (count + 1) * sizeof(*rules));
    for (size_t i = 0; i < count; i++)
        rules[i] = scratch_copy(&shelf->strings, options->allow[i], strlen(options->allow[i]));
    shelf->options = *options;
    shelf->options.risk = MAYFLY_RISK_UNSTATED; /* the tier says all that a shelf needs */
    shelf->options.allow = rules;
    shelf->options.image = scratch_copy(&shelf->strings, options->image, strlen(options->image));
}

static bool wants_more(const struct shelf *shelf)
{
    return shelf->options.image && !shelf->failed && shelf->count < config.pool &&
           ready + being_made < admission_occupancy().spare;
}

static void *refill(void *argument)
{
    struct shelf *shelf = argument;
    pthread_mutex_lock(&lock);
    while (wants_more(shelf)) {
        being_made++;
        pthread_mutex_unlock(&lock);
        struct clone made = {.edition = edition_of(shelf->options.image)};
        if (mayfly_create(&shelf->options, &made.sandbox))
            say("warning: cannot fill the pool: %s", mayfly_error());
        pthread_mutex_lock(&lock);
        being_made--;
        shelf->failed = !made.sandbox;
        if (made.sandbox) {
            made.next = shelf->clones;
            shelf->clones = memcpy(must(malloc(sizeof(made))), &made, sizeof(made));
            shelf->count++;
            ready++;
        }
    }
    shelf->refilling = false;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void start_refill(struct shelf *shelf)
{
    if (!shelf->refilling && wants_more(shelf))
        shelf->refilling = start_thread(refill, shelf);
}

/* --- The pool --- */

mayfly_sandbox *pool_take(const struct mayfly_options *options)
{
    if (!can_be_pooled(options))
        return NULL;
    struct edition edition = edition_of(options->image);
    struct clone *taken = NULL;
    mayfly_sandbox *sandbox = NULL;
    pthread_mutex_lock(&lock);
    for (struct shelf *shelf = find_shelf(options); shelf && shelf->count > 0 && !sandbox;) {
        move_one(shelf, &taken);
        if (memcmp(&taken->edition, &edition, sizeof(edition)) == 0 &&
            mayfly_alive(taken->sandbox)) {
            sandbox = taken->sandbox;
            taken->sandbox = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    destroy_all(taken);
    return sandbox;
}

void pool_stock(const struct mayfly_options *options)
{
    if (!can_be_pooled(options))
        return;
    struct clone *unwanted = NULL;
    pthread_mutex_lock(&lock);
    struct shelf *shelf = find_shelf(options);
    if (!shelf && (shelf = least_used(false))) {
        while (shelf->count > 0)
            move_one(shelf, &unwanted);
        relabel(shelf, options);
    }
    if (shelf) {
        shelf->used_ms = now_ms();
        shelf->failed = false;
        start_refill(shelf);
    }
    pthread_mutex_unlock(&lock);
    destroy_all(unwanted);
}

void pool_tend(void)
{
    struct clone *unwanted = NULL;
    pthread_mutex_lock(&lock);
    for (unsigned spare = admission_occupancy().spare; ready > spare;)
        move_one(least_used(true), &unwanted);
    for (struct shelf *shelf = shelves; shelf < shelves + SHELVES; shelf++)
        start_refill(shelf);
    pthread_mutex_unlock(&lock);
    destroy_all(unwanted);
}

unsigned pool_count(void)
{
    pthread_mutex_lock(&lock);
    unsigned count = ready;
    pthread_mutex_unlock(&lock);
    return count;
}
