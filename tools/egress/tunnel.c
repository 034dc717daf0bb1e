/* Carries bytes, counts them, and looks at none. */
#include "tunnel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "guest.h"
#include "log.h"
#include "relay.h"

enum {
    GUEST,
    OUTSIDE
};

struct tunnel {
    struct relay relay;
    bool outbound;
    uint32_t id;
    uint64_t record;
    LIST_ENTRY(tunnel) others;
};

static LIST_HEAD(, tunnel) tunnels;
static unsigned reserved;

bool tunnels_have_room(void)
{
    return reserved < MAX_TUNNELS;
}

void tunnel_reserve(void)
{
    reserved++;
}

void tunnel_unreserve(void)
{
    reserved--;
}

/* The guest's own TCP has already gathered small writes, if its program wanted that. */
bool tunnel_start(int socket, enum tunnel_kind kind, uint32_t value, uint64_t record)
{
    struct tunnel *tunnel = malloc(sizeof(*tunnel));
    int stream = tunnel ? guest_open_stream(kind, value) : -1;
    if (stream < 0) {
        free(tunnel);
        close(socket);
        tunnel_unreserve();
        return false;
    }
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    *tunnel = (struct tunnel){
        .relay.sockets = {[GUEST] = stream, [OUTSIDE] = socket},
        .outbound = kind == TUNNEL_OUTBOUND,
        .id = value,
        .record = record,
    };
    LIST_INSERT_HEAD(&tunnels, tunnel, others);
    return true;
}

static void pump(void *context, int fd, short events)
{
    (void)fd, (void)events;
    struct tunnel *tunnel = context;
    struct relay *relay = &tunnel->relay;
    bool was_sending = !relay->flows[GUEST].over;
    relay_pump(relay);
    if (tunnel->outbound) {
        log_bytes(tunnel->record, relay->flows[GUEST].delivered, relay->flows[OUTSIDE].delivered);
        if (was_sending && relay->flows[GUEST].over)
            guest_tell(FRAME_DELIVERED, tunnel->id);
    }
    if (!relay_is_over(relay))
        return;
    LIST_REMOVE(tunnel, others);
    close(relay->sockets[GUEST]);
    close(relay->sockets[OUTSIDE]);
    relay_free(relay);
    free(tunnel);
    tunnel_unreserve();
}

void tunnels_add_waits(struct waits *waits)
{
    for (struct tunnel *tunnel = LIST_FIRST(&tunnels); tunnel; tunnel = LIST_NEXT(tunnel, others)) {
        for (int side = 0; side < 2; side++) {
            struct pollfd what = {tunnel->relay.sockets[side], relay_events(&tunnel->relay, side),
                                  0};
            waits_add(waits, what, NEVER, pump, tunnel);
        }
    }
}
