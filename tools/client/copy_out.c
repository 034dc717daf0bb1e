/*
 * Walks a tree in the guest, which is hostile, and makes each entry on this host.
 *
 * Every name is one component, made in a directory that is open. No link is followed, what is in
 * the way is replaced by a rename, and nothing is made set-ID.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api.h"
#include "copy.h"
#include "result_json.h"
#include "say.h"

#define MOST_BYTES   (UINT64_C(4) << 30)
#define MOST_ENTRIES 1000000

struct walk {
    const char *sandbox;
    uint64_t bytes, entries;
    unsigned depth;
    FILE *file; /* that is being written */
};

/* One entry: where it is in the guest, and where it goes. */
struct step {
    const char *from;
    const json_t *entry;
    int directory;
    const char *name;
};

static int fail_at(const struct step *step)
{
    return say("cannot copy %s: %m", step->from);
}

static int set_mode_and_time(int fd, const json_t *entry)
{
    const int64_t second = 1000000000;
    int64_t modified = json_integer_value(json_object_get(entry, "modified_ns"));
    modified = modified < 0 ? 0 : modified;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {modified / second, modified % second}};
    return fchmod(fd, strtoul(text_of(entry, "mode"), NULL, 8) & 0777) < 0 ? -1
                                                                           : futimens(fd, times);
}

static int take_data(void *context, const char *data, size_t size)
{
    struct walk *walk = context;
    if ((walk->bytes += size) > MOST_BYTES)
        return say("the copy is over %d GiB", (int)(MOST_BYTES >> 30));
    return fwrite(data, 1, size, walk->file) < size ? say("cannot write the copy: %m") : 0;
}

static int fetch_file(struct walk *walk, const struct step *step, const char *temporary)
{
    int file = openat(step->directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || !(walk->file = fdopen(file, "w")))
        return fail_at(step);
    int status = api_send(&(struct request){"GET", walk->sandbox, "/files",
                                            (const char *[]){"path", step->from, NULL},
                                            .receive = take_data, .context = walk});
    if (!status && (fflush(walk->file) != 0 || set_mode_and_time(file, step->entry) < 0))
        status = fail_at(step);
    return fclose(walk->file) != 0 && !status ? fail_at(step) : status;
}

static int fetch_link(const struct step *step, const char *temporary)
{
    json_t *target = json_get_bytes(step->entry, "target");
    int status = symlinkat(target ? json_string_value(target) : "", step->directory, temporary) < 0
                     ? fail_at(step)
                     : 0;
    json_decref(target);
    return status;
}

/* What was there is kept until its replacement is whole. */
static int fetch_leaf(struct walk *walk, const struct step *step, bool is_link)
{
    char temporary[32];
    snprintf(temporary, sizeof(temporary), ".mayfly-%08x%08x", arc4random(), arc4random());
    int status = is_link ? fetch_link(step, temporary) : fetch_file(walk, step, temporary);
    if (!status && renameat(step->directory, temporary, step->directory, step->name) < 0)
        status = fail_at(step);
    if (status)
        unlinkat(step->directory, temporary, 0);
    return status;
}

static int fetch(struct walk *walk, const struct step *step);

static int fetch_child(struct walk *walk, const char *parent, const json_t *entry, int directory)
{
    json_t *bytes = json_get_bytes(entry, "name");
    const char *name = bytes ? json_string_value(bytes) : "";
    char *from = path_join(parent, name);
    int status = !*name || strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, "..")
                     ? say("%s has an entry with an impossible name", parent)
                     : fetch(walk, &(struct step){from, entry, directory, name});
    free(from);
    json_decref(bytes);
    return status;
}

/* A directory that was there already keeps its mode: the guest may not open it to others. */
static int fetch_directory(struct walk *walk, const struct step *step)
{
    bool made = mkdirat(step->directory, step->name, 0700) == 0;
    int directory =
        !made && errno != EEXIST
            ? -1
            : openat(step->directory, step->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return fail_at(step);
    struct request list = {"GET", walk->sandbox, "/list",
                           (const char *[]){"path", step->from, NULL}, .json = NULL};
    int status = api_send(&list);
    const json_t *entries = json_object_get(list.answer, "entries");
    walk->entries += json_array_size(entries);
    walk->depth++;
    if (walk->entries > MOST_ENTRIES || walk->depth > COPY_MAX_DEPTH)
        status =
            say("the copy has over %d entries, or is over %d deep", MOST_ENTRIES, COPY_MAX_DEPTH);
    for (size_t i = 0; !status && i < json_array_size(entries); i++)
        status = fetch_child(walk, step->from, json_array_get(entries, i), directory);
    walk->depth--;
    if (!status && made && set_mode_and_time(directory, step->entry) < 0)
        status = fail_at(step);
    json_decref(list.answer);
    close(directory);
    return status;
}

static int fetch(struct walk *walk, const struct step *step)
{
    const char *type = text_of(step->entry, "type");
    if (strcmp(type, "directory") == 0)
        return fetch_directory(walk, step);
    return strcmp(type, "other") == 0 ? 0 : fetch_leaf(walk, step, strcmp(type, "symlink") == 0);
}

int copy_out(const char *sandbox, const char *from, const json_t *entry, const char *to)
{
    char *parent = strdup(to), *name = strdup(to);
    if (!parent || !name)
        abort();
    struct step top = {from, entry, open(dirname(parent), O_PATH | O_DIRECTORY | O_CLOEXEC),
                       basename(name)};
    struct stat there;
    int status;
    if (top.directory < 0)
        status = say("cannot copy to %s: %m", to);
    else if (lstat(to, &there) == 0 && !S_ISREG(there.st_mode) && !S_ISDIR(there.st_mode) &&
             !S_ISLNK(there.st_mode))
        status = say("%s is neither a file nor a directory", to);
    else
        status = fetch(&(struct walk){.sandbox = sandbox}, &top);
    close(top.directory);
    free(parent);
    free(name);
    return status;
}
