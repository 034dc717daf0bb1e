/*
 * KVM logs only writes, so reads are found by a detour. It maps a page that is already the
 * monitor's own as writable at the first touch of any kind, and then has to log it. So a clone that
 * starts with its own copy of every page logs all that it touches.
 */
#include "working_set.h"

#include <string.h>

#include "big_files.h"
#include "descriptors.h"
#include "page_lists.h"
#include "paths.h"

/* Several times what a start needs. An image cannot make its every clone pay for more. */
#define MOST_WRITTEN 1024
#define MOST_TOUCHED 4096

static int list_pages(mayfly_sandbox *sandbox, uint64_t most, struct extents *pages)
{
    char cache[PATH_MAX];
    int error = path_of_cache(cache);
    SCOPED int file = error ? error : file_nameless(cache);
    if (file < 0)
        return file;
    struct control_request request = {.type = CONTROL_LIST_WRITTEN};
    if ((error = monitor_ask(&sandbox->monitor, request, &file, 1, GUEST_PATIENCE_MS)))
        return error;
    if (pread(file, pages, sizeof(*pages), 0) != sizeof(*pages) || pages->count > MAX_EXTENTS)
        return -EPROTO;
    uint64_t total = 0;
    for (uint32_t i = 0; i < pages->count; i++)
        total += pages->runs[i].pages;
    return total <= most ? 0 : -E2BIG;
}

/* All that it does, any program does. It is the image's code, so its clone is then thrown away. */
static int watch_clone(const struct shape *shape, struct origin origin, uint64_t most,
                       struct extents *pages)
{
    const struct mayfly_command nothing = {
        .size = sizeof(nothing),
        .argv = (const char *[]){"/bin/true", NULL},
        .timeout_ms = GUEST_PATIENCE_MS,
    };
    SCOPED int read_only = origin.whole = file_reopen_read_only(origin.whole);
    mayfly_sandbox *clone = NULL;
    struct mayfly_result *result = NULL;
    int error = read_only < 0 ? read_only : sandbox_new(shape, &clone);
    if (!error && !(error = guest_restore(clone, &origin)) &&
        !(error = mayfly_run(clone, &nothing, &result)))
        error = list_pages(clone, most, pages);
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
    struct working_set everything = {0}, found = {0};
    if (watch_clone(&model->shape, *origin, MOST_WRITTEN, &found.written) ||
        list_pages(model, UINT64_MAX, &everything.written) || record(origin->whole, &everything) ||
        watch_clone(&model->shape, *origin, MOST_TOUCHED, &found.touched))
        memset(&found, 0, sizeof(found));
    return record(origin->whole, &found);
}
