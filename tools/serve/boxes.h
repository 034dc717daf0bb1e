/* A box is the server's hold on one sandbox: its name, its place, and its time to live. */
#ifndef MAYFLY_SERVE_BOXES_H
#define MAYFLY_SERVE_BOXES_H

#include "clients.h"
#include "orders.h"

enum ending {
    STILL_LIVE,
    DELETED,
    FINISHED, /* its one job is over */
    EXPIRED,
    DIED,
    SHUT_DOWN,
    ENDING_COUNT
};

struct box {
    char id[ID_SIZE];
    mayfly_sandbox *sandbox; /* valid while the box is held, even after its end */
    enum mayfly_tier tier;
    _Atomic enum ending ending;
    pthread_mutex_t publishing; /* one port at a time, so that they can be counted */

    /* The rest is boxes.c's, under its lock. */
    bool listed; /* a job's is not, and no request can name it */
    json_t *facts;
    int64_t born_ms, expires_ms;
    uint64_t host_memory_bytes;
    atomic_uint holders;
    TAILQ_ENTRY(box) link;
};

/* These three give boxes that are held. The first two may wait in the queue. */
struct box *box_create(const struct sandbox_order *order, bool listed, const struct client *client,
                       struct problem *problem);
bool box_fork(struct box *parent, uint64_t ttl_ms, unsigned count, struct box *forks[],
              const struct client *client, struct problem *problem);
struct box *box_find(const char *id_or_name, struct problem *problem);

struct box *box_hold(struct box *box);
void box_release(struct box *box); /* NULL is accepted */

/* Kills it, and gives back its place. Only the first ending counts. */
void box_end(struct box *box, enum ending ending);
const char *ending_in_words(enum ending ending);

/* For a failure of libmayfly's on this thread. True, with a problem, if the sandbox has ended. */
bool box_is_to_blame(const struct box *box, struct problem *problem);

bool box_set_ttl(struct box *box, uint64_t ttl_ms, struct problem *problem);
void box_add_port(struct box *box, json_t *port);

json_t *box_describe(struct box *box);
json_t *boxes_describe(void);

/* Ends those whose time is up, and looks at how some of the others are. */
void boxes_tend(void);
void boxes_end_all(void);

#endif
