/* The table of live sandboxes. Its lock is never held while the library is at work. */
#include "boxes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "admission.h"
#include "metrics.h"
#include "pool.h"
#include "result_json.h"
#include "values.h"

#define EXAMINED_AT_ONCE 64
#define REMEMBERED       1024

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, box) boxes = TAILQ_HEAD_INITIALIZER(boxes);
static struct box *next_examined;

/* So that a client who comes back can be told what became of its sandbox. */
static struct {
    char id[ID_SIZE];
    enum ending ending;
} departed[REMEMBERED];
static unsigned departures;

const char *ending_in_words(enum ending ending)
{
    static const char *const words[] = {
        [STILL_LIVE] = "the sandbox is live",
        [DELETED] = "the sandbox was deleted",
        [FINISHED] = "the sandbox's job was over",
        [EXPIRED] = "the sandbox's time to live ran out",
        [DIED] = "the sandbox died",
        [SHUT_DOWN] = "the server was shut down",
    };
    return words[ending];
}

/* --- Finding and holding --- */

struct box *box_hold(struct box *box)
{
    box->holders++;
    return box;
}

void box_release(struct box *box)
{
    if (!box || --box->holders > 0)
        return;
    mayfly_destroy(box->sandbox);
    json_decref(box->facts);
    free(box);
}

/* An id wins over a name that looks like it. */
static struct box *look_up(const char *wanted)
{
    for (struct box *box = TAILQ_FIRST(&boxes); box; box = TAILQ_NEXT(box, link)) {
        if (box->listed && strcasecmp(box->id, wanted) == 0)
            return box;
    }
    for (struct box *box = TAILQ_FIRST(&boxes); box; box = TAILQ_NEXT(box, link)) {
        const char *name = json_string_value(json_object_get(box->facts, "name"));
        if (name && strcasecmp(name, wanted) == 0)
            return box;
    }
    return NULL;
}

static void refuse_missing(const char *wanted, struct problem *problem)
{
    for (size_t i = 0; i < REMEMBERED; i++) {
        if (strcasecmp(departed[i].id, wanted) == 0) {
            refuse(problem, NO_SUCH_SANDBOX, NULL, "%s is no more: %s", wanted,
                   ending_in_words(departed[i].ending));
            return;
        }
    }
    refuse(problem, NO_SUCH_SANDBOX, NULL, "there is no sandbox %s", wanted);
}

struct box *box_find(const char *id_or_name, struct problem *problem)
{
    pthread_mutex_lock(&lock);
    struct box *box = look_up(id_or_name);
    if (box)
        box_hold(box);
    else
        refuse_missing(id_or_name, problem);
    pthread_mutex_unlock(&lock);
    return box;
}

/* --- Ending --- */

void box_end(struct box *box, enum ending ending)
{
    pthread_mutex_lock(&lock);
    bool was_live = box->ending == STILL_LIVE;
    if (was_live) {
        box->ending = ending;
        if (next_examined == box)
            next_examined = TAILQ_NEXT(box, link);
        TAILQ_REMOVE(&boxes, box, link);
    }
    if (was_live && box->listed) {
        memcpy(departed[departures % REMEMBERED].id, box->id, ID_SIZE);
        departed[departures++ % REMEMBERED].ending = ending;
    }
    pthread_mutex_unlock(&lock);
    if (!was_live)
        return;

    /* One that has died is left as it is, so that its execs can still find out why. */
    if (ending != DIED)
        mayfly_kill(box->sandbox);
    metrics_count_ending(ending);
    admission_charge(-(int64_t)box->host_memory_bytes);
    admission_leave(1);
    box->holders--; /* the table's; the caller still has its own */
}

bool box_is_to_blame(const struct box *box, struct problem *problem)
{
    enum ending ending = box->ending;
    if (ending == STILL_LIVE && mayfly_alive(box->sandbox))
        return false;
    refuse(problem, SANDBOX_ENDED, NULL, "%s",
           ending == STILL_LIVE || ending == DIED ? mayfly_error() : ending_in_words(ending));
    return true;
}

/* --- Starting --- */

static struct mayfly_footprint measure(const mayfly_sandbox *sandbox)
{
    struct mayfly_footprint footprint = {.size = sizeof(footprint)};
    mayfly_measure(sandbox, &footprint);
    return footprint;
}

static bool name_is_free(const char *name, struct problem *problem)
{
    return !name || !look_up(name) ||
           refuse(problem, CONFLICT, "name", "there is already a sandbox called %s", name);
}

/* Takes ownership of the sandbox, its place and its facts, even if it fails. */
static struct box *enrol(mayfly_sandbox *sandbox, enum mayfly_tier tier, json_t *facts,
                         uint64_t ttl_ms, bool listed, struct problem *problem)
{
    struct mayfly_footprint footprint = measure(sandbox);
    char created[TIMESTAMP_SIZE];
    timestamp(created);
    struct box *box = must(malloc(sizeof(*box)));
    *box = (struct box){.sandbox = sandbox,
                        .tier = tier,
                        .publishing = PTHREAD_MUTEX_INITIALIZER,
                        .listed = listed,
                        .facts = facts,
                        .born_ms = now_ms(),
                        .expires_ms = ttl_ms ? now_ms() + (int64_t)ttl_ms : NEVER,
                        .host_memory_bytes = footprint.host_memory_bytes,
                        .holders = 1};
    random_id(box->id);
    json_object_update_new(
        facts, json_pack("{s:s, s:s, s:i, s:I, s:I, s:[], s:s}", "id", box->id, "isolation",
                         mayfly_isolation(sandbox), "cpus", (int)footprint.cpus, "memory_bytes",
                         (json_int_t)footprint.memory_bytes, "disk_bytes",
                         (json_int_t)footprint.disk_bytes, "ports", "created", created));

    pthread_mutex_lock(&lock);
    bool fits = snapshot_fits(&footprint, problem) &&
                name_is_free(json_string_value(json_object_get(facts, "name")), problem);
    if (fits) {
        TAILQ_INSERT_TAIL(&boxes, box, link);
        box_hold(box);
        admission_charge((int64_t)box->host_memory_bytes);
    }
    pthread_mutex_unlock(&lock);
    if (fits)
        return box;
    box_release(box);
    admission_leave(1);
    return NULL;
}

static bool is_stored(enum mayfly_place place, const char *name)
{
    char *path = NULL;
    bool found = mayfly_path(place, name, &path) != 0 || access(path, F_OK) == 0;
    free(path);
    return found;
}

/* What can be seen to fail is refused at once, and not after a wait in the queue. */
static bool can_start(const struct sandbox_order *order, struct problem *problem)
{
    const char *image = order->options.image, *snapshot = order->options.snapshot;
    if (snapshot && !is_stored(MAYFLY_SNAPSHOTS, snapshot))
        return refuse(problem, NO_SUCH_SNAPSHOT, "snapshot", "there is no snapshot called %s",
                      snapshot);
    if (image && !is_stored(MAYFLY_IMAGES, image))
        return refuse(problem, NO_SUCH_IMAGE, "image",
                      "there is no image called %s; make it with `mayfly image`", image);
    pthread_mutex_lock(&lock);
    bool is_free = name_is_free(order->name, problem);
    pthread_mutex_unlock(&lock);
    return is_free;
}

static json_t *facts_of(const struct sandbox_order *order)
{
    json_t *allow = json_array();
    for (size_t i = 0; i < order->allow.count; i++)
        json_array_append_new(allow, json_text(order->allow.items[i]));
    return json_pack("{s:n, s:s?, s:s?, s:s?, s:n, s:s, s:s?, s:o}", "id", "name", order->name,
                     "image", order->options.image, "snapshot", order->options.snapshot, "parent",
                     "tier", tier_name(order->options.tier), "risk", risk_name(order->options.risk),
                     "allow", allow);
}

/* Has a place, and gives it back if it fails. */
static struct box *start(const struct sandbox_order *order, bool listed, struct problem *problem)
{
    mayfly_sandbox *sandbox = pool_take(&order->options);
    enum origin origin = sandbox ? FROM_POOL : ON_DEMAND;
    pool_tend();
    int error = sandbox ? 0 : mayfly_create(&order->options, &sandbox);
    if (error) {
        refuse_for_library(problem, error);
        admission_leave(1);
        return NULL;
    }
    metrics_count_start(origin, order->options.tier);
    pool_stock(&order->options);
    return enrol(sandbox, order->options.tier, facts_of(order), order->ttl_ms, listed, problem);
}

/* A microVM counts for what it has written. Any other counts whole, even while it starts. */
struct box *box_create(const struct sandbox_order *order, bool listed, const struct client *client,
                       struct problem *problem)
{
    const struct mayfly_options *options = &order->options;
    int64_t reserved = options->tier == MAYFLY_TIER_MICROVM ? 0 : (int64_t)options->memory_bytes;
    if (!can_start(order, problem) || !admission_enter(1, reserved, client, problem))
        return NULL;
    struct box *box = start(order, listed, problem);
    admission_charge(-reserved);
    return box;
}

bool box_fork(struct box *parent, uint64_t ttl_ms, unsigned count, struct box *forks[],
              const struct client *client, struct problem *problem)
{
    if (parent->tier != MAYFLY_TIER_MICROVM)
        return refuse(problem, UNSUPPORTED, NULL, "the %s tier cannot fork; only a microVM can",
                      tier_name(parent->tier));
    if (!admission_enter(count, 0, client, problem))
        return false;
    pool_tend();
    mayfly_sandbox **sandboxes = must(calloc(count, sizeof(mayfly_sandbox *)));
    int error = mayfly_fork(parent->sandbox, count, sandboxes);
    if (error) {
        if (!box_is_to_blame(parent, problem))
            refuse_for_library(problem, error);
        admission_leave(count);
    }

    /* A fork has its parent's shape and no name, so none can fail to be enrolled. */
    for (unsigned i = 0; i < count && !error; i++) {
        pthread_mutex_lock(&lock);
        json_t *facts = json_deep_copy(parent->facts);
        pthread_mutex_unlock(&lock);
        json_object_update_new(facts, json_pack("{s:n, s:s}", "name", "parent", parent->id));
        forks[i] = enrol(sandboxes[i], parent->tier, facts, ttl_ms, true, problem);
        metrics_count_start(BY_FORK, parent->tier);
    }
    free(sandboxes);
    return !error;
}

/* --- Facts --- */

bool box_set_ttl(struct box *box, uint64_t ttl_ms, struct problem *problem)
{
    int64_t now = now_ms();
    if (!ttl_settle(&ttl_ms, now - box->born_ms, problem))
        return false;
    pthread_mutex_lock(&lock);
    box->expires_ms = ttl_ms ? now + (int64_t)ttl_ms : NEVER;
    pthread_mutex_unlock(&lock);
    return true;
}

void box_add_port(struct box *box, json_t *port)
{
    pthread_mutex_lock(&lock);
    json_array_append_new(json_object_get(box->facts, "ports"), json_deep_copy(port));
    pthread_mutex_unlock(&lock);
}

static json_t *describe(const struct box *box)
{
    json_t *facts = json_deep_copy(box->facts);
    int64_t left = box->expires_ms - now_ms();
    json_object_set_new(facts, "expires_in_ms",
                        box->expires_ms == NEVER ? json_null() : json_integer(left > 0 ? left : 0));
    json_object_set_new(facts, "host_memory_bytes",
                        json_integer((json_int_t)box->host_memory_bytes));
    return facts;
}

json_t *box_describe(struct box *box)
{
    pthread_mutex_lock(&lock);
    json_t *facts = describe(box);
    pthread_mutex_unlock(&lock);
    return facts;
}

json_t *boxes_describe(void)
{
    json_t *list = json_array();
    pthread_mutex_lock(&lock);
    for (struct box *box = TAILQ_FIRST(&boxes); box; box = TAILQ_NEXT(box, link)) {
        if (box->listed)
            json_array_append_new(list, describe(box));
    }
    pthread_mutex_unlock(&lock);
    return list;
}

/* --- Upkeep --- */

static void end_those_due(int64_t by_ms, enum ending ending)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        struct box *due = TAILQ_FIRST(&boxes);
        while (due && due->expires_ms > by_ms)
            due = TAILQ_NEXT(due, link);
        if (due)
            box_hold(due);
        pthread_mutex_unlock(&lock);
        if (!due)
            return;
        box_end(due, ending);
        box_release(due);
    }
}

static void examine(struct box *box)
{
    uint64_t bytes = measure(box->sandbox).host_memory_bytes;
    pthread_mutex_lock(&lock);
    if (box->ending == STILL_LIVE) {
        admission_charge((int64_t)bytes - (int64_t)box->host_memory_bytes);
        box->host_memory_bytes = bytes;
    }
    pthread_mutex_unlock(&lock);
    if (!mayfly_alive(box->sandbox))
        box_end(box, DIED);
}

/* They take turns, so that the cost does not grow with their number. */
void boxes_tend(void)
{
    end_those_due(now_ms(), EXPIRED);

    struct box *chosen[EXAMINED_AT_ONCE];
    size_t count = 0;
    pthread_mutex_lock(&lock);
    if (!next_examined)
        next_examined = TAILQ_FIRST(&boxes);
    for (; next_examined && count < EXAMINED_AT_ONCE;
         next_examined = TAILQ_NEXT(next_examined, link))
        chosen[count++] = box_hold(next_examined);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < count; i++) {
        examine(chosen[i]);
        box_release(chosen[i]);
    }
}

void boxes_end_all(void)
{
    end_those_due(NEVER, SHUT_DOWN);
}
