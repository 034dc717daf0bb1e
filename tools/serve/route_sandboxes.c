/* The routes that make, describe, copy and end sandboxes. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "boxes.h"
#include "result_json.h"
#include "routes.h"

#define FIRST_UNPRIVILEGED_PORT 1024
#define MOST_FORKS              10000

/* Nobody would ever learn the id of a sandbox that was made for a client who has left. */
static void hand_over(struct call *call, struct box *box)
{
    if (client_has_left(call->client))
        box_end(box, DELETED);
    box_release(box);
}

bool create_sandbox(struct call *call)
{
    struct sandbox_order order = SANDBOX_ORDER;
    if (!call_read(call, {machine_fields, &order}, {name_fields, &order}, {ttl_fields, &order}) ||
        !sandbox_order_settle(&order, &call->scratch, &call->problem))
        return false;
    struct box *box = box_create(&order, true, call->client, &call->problem);
    if (!box)
        return false;
    answer_json(call, 201, box_describe(box));
    hand_over(call, box);
    return true;
}

bool list_sandboxes(struct call *call)
{
    return call_takes_nothing(call) &&
           answer_json(call, 200, json_pack("{s:o}", "sandboxes", boxes_describe()));
}

bool get_sandbox(struct call *call)
{
    return call_takes_nothing(call) && answer_json(call, 200, box_describe(call->box));
}

bool change_sandbox(struct call *call)
{
    struct sandbox_order order = SANDBOX_ORDER;
    return call_read(call, {ttl_fields, &order}) &&
           (order.ttl_ms == UNSET || box_set_ttl(call->box, order.ttl_ms, &call->problem)) &&
           answer_json(call, 200, box_describe(call->box));
}

bool delete_sandbox(struct call *call)
{
    if (!call_takes_nothing(call))
        return false;
    box_end(call->box, DELETED);
    return answer_json(call, 204, NULL);
}

bool fork_sandbox(struct call *call)
{
    static const struct field count_fields[] = {{"count", SCALAR, 0, take_positive}, {0}};
    struct sandbox_order order = SANDBOX_ORDER;
    uint32_t count = 1, most = config.max_sandboxes - 1;
    most = most < MOST_FORKS ? most : MOST_FORKS;
    if (!call_read(call, {count_fields, &count}, {ttl_fields, &order}) ||
        !ttl_settle(&order.ttl_ms, 0, &call->problem))
        return false;
    if (count > most)
        return refuse(&call->problem, OVER_CEILING, "count",
                      "count is over this server's ceiling of %u", most);

    struct box **forks = scratch_take(&call->scratch, count * sizeof(struct box *));
    if (!box_fork(call->box, order.ttl_ms, count, forks, call->client, &call->problem))
        return false;
    json_t *ids = json_array();
    for (uint32_t i = 0; i < count; i++) {
        json_array_append_new(ids, json_string(forks[i]->id));
        hand_over(call, forks[i]);
    }
    return answer_json(call, 201, json_pack("{s:o}", "ids", ids));
}

/* --- Ports --- */

struct ports {
    uint16_t guest, host;
};

static bool publish(struct call *call, struct ports ports)
{
    json_t *facts = box_describe(call->box);
    size_t published = json_array_size(json_object_get(facts, "ports"));
    json_decref(facts);
    if (published >= config.ceilings.ports)
        return refuse(&call->problem, OVER_CEILING, "guest_port",
                      "this server lets a sandbox publish %u ports", config.ceilings.ports);

    int port = mayfly_publish(call->box->sandbox, NULL, ports.host, ports.guest);
    if (port == -EADDRINUSE)
        return refuse(&call->problem, CONFLICT, "host_port", "%s", mayfly_error());
    if (port < 0)
        return !box_is_to_blame(call->box, &call->problem) &&
               refuse_for_library(&call->problem, port);
    json_t *answer = json_pack("{s:i, s:i}", "guest_port", ports.guest, "host_port", port);
    box_add_port(call->box, answer);
    return answer_json(call, 201, answer);
}

bool publish_port(struct call *call)
{
    static const struct field fields[] = {
        {"guest_port", SCALAR, offsetof(struct ports, guest), take_short},
        {"host_port", SCALAR, offsetof(struct ports, host), take_short},
        {0},
    };
    struct ports ports = {0};
    if (!call_read(call, {fields, &ports}) ||
        !field_required(ports.guest, "guest_port", &call->problem))
        return false;
    if (ports.host && ports.host < FIRST_UNPRIVILEGED_PORT)
        return refuse(&call->problem, OVER_CEILING, "host_port",
                      "host_port must be 0, for any, or from %d", FIRST_UNPRIVILEGED_PORT);
    pthread_mutex_lock(&call->box->publishing);
    bool published = publish(call, ports);
    pthread_mutex_unlock(&call->box->publishing);
    return published;
}

/* --- Snapshots --- */

bool save_snapshot(struct call *call)
{
    struct sandbox_order order = SANDBOX_ORDER;
    char random_name[ID_SIZE];
    random_id(random_name);
    order.name = random_name;
    if (!call_read(call, {name_fields, &order}) ||
        !name_is_sound(order.name, "name", &call->problem))
        return false;
    int error = mayfly_save(call->box->sandbox, order.name);
    if (error)
        return !box_is_to_blame(call->box, &call->problem) &&
               refuse_for_library(&call->problem, error);
    return answer_json(call, 201, json_pack("{s:s}", "name", order.name));
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

bool list_snapshots(struct call *call)
{
    char *directory;
    if (!call_takes_nothing(call))
        return false;
    int error = mayfly_path(MAYFLY_SNAPSHOTS, NULL, &directory);
    if (error)
        return refuse_for_library(&call->problem, error);
    struct dirent **entries;
    int count = scandir(directory, &entries, is_visible, alphasort);
    if (count < 0)
        refuse(&call->problem, FAILED, NULL, "cannot list %s: %m", directory);
    free(directory);
    if (count < 0)
        return false;

    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        json_array_append_new(list, json_pack("{s:o}", "name", json_text(entries[i]->d_name)));
        free(entries[i]);
    }
    free(entries);
    return answer_json(call, 200, json_pack("{s:o}", "snapshots", list));
}

bool delete_snapshot(struct call *call)
{
    if (!call_takes_nothing(call) || !name_is_sound(call->item, "name", &call->problem))
        return false;
    int error = mayfly_forget(call->item);
    if (error == -ENOENT)
        return refuse(&call->problem, NO_SUCH_SNAPSHOT, "name", "%s", mayfly_error());
    return error ? refuse_for_library(&call->problem, error) : answer_json(call, 204, NULL);
}
