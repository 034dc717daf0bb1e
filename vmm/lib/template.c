/* Finds the template for a shape and an image, or has exactly one process build it. */
#include "template.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "big_files.h"
#include "descriptors.h"
#include "guest.h"
#include "paths.h"
#include "store.h"
#include "working_set.h"

#define TEMPLATES_KEPT 32

/* Whatever a guest has left to do when it is captured, every clone does again. */
#define SETTLE_NS 50000000

struct template
{
    const struct shape *shape;
    int image;
    uint64_t inputs;
    char cache[PATH_MAX];
    char path[PATH_MAX];
    struct stored stored;
};

/* The name leaves out what makes a template stale, so that the new one takes the old one's place.
 */
static int locate(struct template *template, const char *image_name)
{
    const struct shape *shape = template->shape;
    int error;
    if ((error = path_of_cache(template->cache)) ||
        (error = guest_boot_inputs(shape, template->image, &template->inputs)))
        return error;
    error = path_format(template->path, "%s/%s-%s-%" PRIu32 "cpu-%" PRIu64 "m-%" PRIu64 "m",
                        template->cache, image_name, accel_name(shape->accel), shape->cpus,
                        shape->memory_bytes >> 20, shape->disk_bytes >> 20);
    for (char *at = template->path + strlen(template->cache); !error && *at; at++)
        *at = *at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at;
    return error;
}

static bool open_if_fresh(struct template *template)
{
    if (store_open(template->path, &template->stored) == 0 &&
        template->stored.manifest.inputs == template->inputs)
        return true;
    store_close(&template->stored);
    return false;
}

static void let_settle(void)
{
    nanosleep(&(struct timespec){.tv_nsec = SETTLE_NS}, NULL);
}

/*
 * A command that fills the kernel's caches, and stops short of executing anything. The PING has
 * init make ready for the next.
 */
static int rehearse(mayfly_sandbox *sandbox)
{
    const struct mayfly_command nothing = {
        .size = sizeof(nothing),
        .argv = (const char *[]){"/dev/null/nothing", NULL},
        .user = "0",
        .directory = "/",
        .timeout_ms = GUEST_PATIENCE_MS,
    };
    struct mayfly_result *result;
    int error = mayfly_run(sandbox, &nothing, &result);
    mayfly_result_free(result);
    struct request ping = {0};
    error = error ? error : request_simply(&ping, sandbox, FRAME_PING);
    request_close(&ping);
    let_settle();
    return error;
}

/* It uses up `sandbox`. */
static int capture(const struct template *template, mayfly_sandbox *sandbox, struct stored *made)
{
    int *parts = made->parts;
    made->manifest = (struct manifest){
        .shape = *template->shape, .epoch = sandbox->epoch, .inputs = template->inputs};
    int error =
        guest_capture(sandbox, template->cache, true, &parts[PART_MEMORY], &parts[PART_DISK]);
    if (error) {
        mayfly_destroy(sandbox);
        return error;
    }
    return working_set_record(sandbox, &(struct origin){sandbox->epoch, parts[PART_MEMORY], -1,
                                                        parts[PART_DISK], template->image});
}

static int build(struct template *template)
{
    mayfly_sandbox *sandbox;
    int error;
    if ((error = sandbox_new(template->shape, &sandbox)) ||
        (error = guest_boot(sandbox, template->image, true)) || (error = rehearse(sandbox))) {
        mayfly_destroy(sandbox);
        return error;
    }
    struct stored made = STORED_NOTHING;
    if (!(error = capture(template, sandbox, &made)) &&
        !(error = store_publish(template->path, &made)))
        store_prune(template->cache, TEMPLATES_KEPT);
    store_close(&made);
    return error ? error : store_open(template->path, &template->stored);
}

static uint64_t memory_checksum(const struct template *template)
{
    return template->stored.manifest.parts[PART_MEMORY].checksum;
}

/*
 * Each template has one byte of a lock file. Whoever waited for it will usually find the work
 * done. `rejected` is the checksum of one that looked fresh but would not run, or 0.
 */
static int open_or_build(struct template *template, uint64_t rejected)
{
    char path[PATH_MAX];
    int error = path_format(path, "%s/.lock", template->cache);
    if (error)
        return error;
    SCOPED int locks = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock lock = {
        .l_type = F_WRLCK,
        .l_start = (off_t)(checksum_of(template->path, strlen(template->path)) >> 34),
        .l_len = 1,
    };
    if (locks < 0 || TEMP_FAILURE_RETRY(fcntl(locks, F_OFD_SETLKW, &lock)) < 0)
        return fail_errno("cannot lock %s", path);

    if (!open_if_fresh(template) || memory_checksum(template) == rejected) {
        store_close(&template->stored);
        error = build(template);
    }
    /* Not left to the close, which a forked child of the host program could put off. */
    lock.l_type = F_UNLCK;
    fcntl(locks, F_OFD_SETLK, &lock);
    return error;
}

static int restore(const struct template *template, mayfly_sandbox *sandbox)
{
    const int *parts = template->stored.parts;
    return guest_restore(sandbox,
                         &(struct origin){template->stored.manifest.epoch, parts[PART_MEMORY], -1,
                                          parts[PART_DISK], template->image});
}

/* The monitor is started first, so that it builds its jail while we look for the template. */
int template_clone(const struct shape *shape, const char *image_name, int image,
                   mayfly_sandbox **sandbox)
{
    struct template template = {.shape = shape, .image = image, .stored = STORED_NOTHING};
    int error;
    if ((error = sandbox_new(shape, sandbox)) || (error = locate(&template, image_name)) ||
        (!open_if_fresh(&template) && (error = open_or_build(&template, 0))))
        return error;
    error = restore(&template, *sandbox);

    /* The host has changed in some way that the inputs do not show, or the disk has rotted. */
    if (error == -EBADMSG || error == -ENOTSUP || error == -EINVAL) {
        mayfly_destroy(*sandbox);
        store_close(&template.stored);
        if (!(error = sandbox_new(shape, sandbox)) &&
            !(error = open_or_build(&template, memory_checksum(&template))))
            error = restore(&template, *sandbox);
    }
    store_close(&template.stored);
    return error;
}
