/* Forks, saves, and starts from what was saved. */
#include "snapshot.h"

#include <string.h>

#include "big_files.h"
#include "descriptors.h"
#include "guest.h"
#include "paths.h"
#include "store.h"
#include "tier.h"

#define MAX_FORKS 10000

/* Payloads are frozen first, so that no copy's runs before its init has reseeded the kernel. */
static int capture_frozen(mayfly_sandbox *sandbox, const char *directory, bool whole,
                          struct stored *captured)
{
    struct request freeze;
    pthread_mutex_lock(&sandbox->copying);
    int error = request_simply(&freeze, sandbox, FRAME_FREEZE);
    if (!error)
        error = guest_capture(sandbox, directory, whole, &captured->parts[PART_MEMORY],
                              &captured->parts[PART_DISK]);
    request_close(&freeze);
    pthread_mutex_unlock(&sandbox->copying);
    if (error)
        return error;

    /* A monitor that has been taken over may keep the file that it wrote, so others get a copy. */
    SCOPED int written = captured->parts[PART_MEMORY];
    int copy = captured->parts[PART_MEMORY] = file_nameless_copy(written, directory);
    return copy < 0 ? copy : 0;
}

/* Any request would thaw it, but its background processes should not have to wait for one. */
static int restore_and_thaw(mayfly_sandbox *sandbox, const struct origin *origin,
                            const char *const *allow)
{
    struct request ping = {0};
    int error = guest_restore(sandbox, origin);
    if (!error)
        error = allow && *allow ? network_start(sandbox, allow)
                                : request_simply(&ping, sandbox, FRAME_PING);
    request_close(&ping);
    return error;
}

static int start_forks(const mayfly_sandbox *parent, const struct stored *captured, size_t count,
                       mayfly_sandbox *forks[])
{
    SCOPED int memory = file_reopen_read_only(captured->parts[PART_MEMORY]);
    struct origin origin = {
        .epoch = parent->epoch,
        .whole = parent->ancestor >= 0 ? parent->ancestor : memory,
        .changes = parent->ancestor >= 0 ? memory : -1,
        .disk = captured->parts[PART_DISK],
        .image = parent->image,
    };
    int error = memory < 0 ? memory : 0;
    for (size_t i = 0; i < count && !error; i++) {
        if (!(error = sandbox_new(&parent->shape, &forks[i])))
            error = restore_and_thaw(forks[i], &origin, network_rules(&parent->network));
    }
    return error;
}

int mayfly_fork(mayfly_sandbox *sandbox, size_t count, mayfly_sandbox *forks[])
{
    if (count < 1 || count > MAX_FORKS)
        return fail(EINVAL, "a sandbox can be forked 1 to %d ways at once", MAX_FORKS);
    for (size_t i = 0; i < count; i++)
        forks[i] = NULL;

    char cache[PATH_MAX];
    struct stored captured = STORED_NOTHING;
    int error = tier_require_microvm(sandbox->tier, "fork");
    error = error ? error : path_of_cache(cache);
    if (!error && !(error = capture_frozen(sandbox, cache, sandbox->ancestor < 0, &captured)))
        error = start_forks(sandbox, &captured, count, forks);
    store_close(&captured);
    for (size_t i = 0; error && i < count; i++) {
        mayfly_destroy(forks[i]);
        forks[i] = NULL;
    }
    return error;
}

static int path_of_snapshot(const char *name, char *path)
{
    return name ? path_in_place(MAYFLY_SNAPSHOTS, name, path)
                : fail(EINVAL, "a snapshot needs a name");
}

/* It takes its image with it, so that it outlives that image's removal or replacement. */
int mayfly_save(mayfly_sandbox *sandbox, const char *name)
{
    char directory[PATH_MAX], path[PATH_MAX];
    int error;
    if ((error = tier_require_microvm(sandbox->tier, "save a snapshot")) ||
        (error = path_of_snapshot(name, path)) ||
        (error = path_in_place(MAYFLY_SNAPSHOTS, NULL, directory)))
        return error;

    struct stored saved = STORED_NOTHING;
    saved.manifest = (struct manifest){.shape = sandbox->shape, .epoch = sandbox->epoch};
    accel_describe_processor(sandbox->shape.accel, saved.manifest.processor);
    saved.parts[PART_IMAGE] = file_reopen_read_only(sandbox->image);
    error = saved.parts[PART_IMAGE] < 0 ? saved.parts[PART_IMAGE]
                                        : capture_frozen(sandbox, directory, true, &saved);
    if (!error)
        error = store_publish(path, &saved);
    store_close(&saved);
    return error;
}

static int no_such_snapshot(const char *name)
{
    return fail(ENOENT, "there is no snapshot called %s", name);
}

int mayfly_forget(const char *name)
{
    char path[PATH_MAX];
    int error = path_of_snapshot(name, path);
    if (!error && (error = store_remove(path)) == -ENOENT)
        return no_such_snapshot(name);
    return error;
}

static int start_saved(struct stored *saved, enum mayfly_accel accel, const char *const *allow,
                       mayfly_sandbox **sandbox)
{
    char processor[PROCESSOR_NAME_MAX];
    accel_describe_processor(accel, processor);
    if (strcmp(processor, saved->manifest.processor) != 0)
        return fail(ENOTSUP, "it was saved on %s, and this is %s", saved->manifest.processor,
                    processor);

    saved->manifest.shape.accel = accel;
    int error = sandbox_new(&saved->manifest.shape, sandbox);
    struct origin origin = {saved->manifest.epoch, saved->parts[PART_MEMORY], -1,
                            saved->parts[PART_DISK], saved->parts[PART_IMAGE]};
    return error ? error : restore_and_thaw(*sandbox, &origin, allow);
}

int snapshot_start(const char *name, enum mayfly_accel accel, const char *const *allow,
                   mayfly_sandbox **sandbox)
{
    char path[PATH_MAX];
    struct stored saved;
    int error = path_of_snapshot(name, path);
    if (error)
        return error;
    if ((error = store_open(path, &saved)) == -ENOENT)
        return no_such_snapshot(name);
    if (!error)
        error = start_saved(&saved, accel, allow, sandbox);
    store_close(&saved);
    return error ? fail(-error, "cannot start from the snapshot %s: %s", name, mayfly_error()) : 0;
}
