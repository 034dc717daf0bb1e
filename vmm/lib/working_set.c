/*
 * KVM logs only writes, so reads are found by a detour. On x86 it maps a page that is already the
 * monitor's own as writable at the first touch of any kind, and then has to log it. So a clone that
 * starts with its own copy of every page logs all that it touches.
 */
#include "working_set.h"

#include <string.h>

#include "big_files.h"
#include "descriptors.h"
#include "page_lists.h"
#include "paths.h"

/* In the host's pages. A start needs about 1,000, and 40 for each vCPU. No clone pays for more. */
#define MOST_LISTED 4096

/* A larger template, which takes a guest of some 60 GiB, is not worth copying whole. */
#define MOST_COPIED (1 << 18)

#define PATIENCE_MS 10000

/* The monitor may have been taken over. `list` is left as it was unless its answer is sound. */
static void list_written(mayfly_sandbox *sandbox, uint64_t most, struct extents *list)
{
    char cache[PATH_MAX];
    SCOPED int file = path_of_cache(cache) ? -1 : file_nameless(cache);
    struct control_request request = {.type = CONTROL_LIST_WRITTEN};
    struct extents said;
    if (file < 0 || monitor_ask(&sandbox->monitor, request, &file, 1, GUEST_PATIENCE_MS) ||
        pread(file, &said, sizeof(said), 0) != sizeof(said) ||
        !extents_valid(&said, sandbox->shape.memory_bytes / LISTED_PAGE_SIZE) ||
        extents_total_pages(&said) * LISTED_PAGE_SIZE > most * getpagesize())
        return;
    list->count = said.count;
    memcpy(list->runs, said.runs, said.count * sizeof(said.runs[0]));
}

/* All that it does, any program does. It is the image's code, so its clone is then thrown away. */
static int watch_clone(const struct shape *shape, struct origin origin, struct extents *list)
{
    const struct mayfly_command nothing = {
        .size = sizeof(nothing),
        .argv = (const char *[]){"/bin/true", NULL},
        .timeout_ms = PATIENCE_MS,
        .max_output_bytes = 1,
    };
    SCOPED int read_only = origin.whole = file_reopen_read_only(origin.whole);
    mayfly_sandbox *clone = NULL;
    struct mayfly_result *result = NULL;
    int error = read_only < 0 ? read_only : sandbox_new(shape, &clone);
    error = error ? error : guest_restore(clone, &origin);
    if (!error && mayfly_run(clone, &nothing, &result) == 0 && result->status != MAYFLY_TIMEOUT)
        list_written(clone, MOST_LISTED, list);
    mayfly_result_free(result);
    mayfly_destroy(clone);
    return error;
}

static int record(int snapshot, const struct working_set *set)
{
    return pwrite(snapshot, set, sizeof(*set), WORKING_SET_OFFSET) == sizeof(*set)
               ? 0
               : fail_errno("cannot write a template");
}

int working_set_record(mayfly_sandbox *model, const struct origin *origin)
{
    const struct shape shape = model->shape;
    struct working_set everything = {0}, found = {0};
    list_written(model, MOST_COPIED, &everything.written);
    mayfly_destroy(model);

    int error = watch_clone(&shape, *origin, &found.written);
    if (!error && found.written.count && !(error = record(origin->whole, &everything)))
        error = watch_clone(&shape, *origin, &found.touched);
    return error ? error : record(origin->whole, &found);
}
