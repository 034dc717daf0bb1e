/* The routes for a guest's files. Bodies are streamed, so a file of any size costs no memory. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "boxes.h"
#include "result_json.h"
#include "routes.h"

/* A guest chooses how many entries there are and how long, and a list is held whole. */
#define LARGEST_LIST MIB(32)

struct query {
    const char *path, *type, *target;
    mode_t mode;
    bool append, recursive;
};

static const char *take_mode(const char *value, void *field)
{
    size_t digits = strspn(value, "01234567");
    unsigned long mode = strtoul(value, NULL, 8);
    *(mode_t *)field = mode;
    return digits && !value[digits] && mode > 0 && mode <= 07777 ? NULL : "octal, from 1 to 7777";
}

#define AT(field) offsetof(struct query, field)

static const struct field path_fields[] = {{"path", TEXT, AT(path), NULL}, {0}};
static const struct field delete_fields[] = {{"recursive", SCALAR, AT(recursive), take_switch},
                                             {0}};
static const struct field put_fields[] = {
    {"type", TEXT, AT(type), NULL},
    {"mode", SCALAR, AT(mode), take_mode},
    {"append", SCALAR, AT(append), take_switch},
    {"target", TEXT, AT(target), NULL},
    {0},
};

static bool read_query(struct call *call, struct query *query, const struct field *more)
{
    *query = (struct query){0};
    if (!call_read(call, {path_fields, query}, {more, query}))
        return false;
    return (query->path && *query->path && strlen(query->path) < PATH_MAX) ||
           refuse(&call->problem, INVALID_REQUEST, "path", "path is needed, of up to %d bytes",
                  PATH_MAX - 1);
}

static bool refuse_for_file(struct call *call, int error)
{
    if (box_is_to_blame(call->box, &call->problem))
        return false;
    if (error == -EPIPE || error == -ETIMEDOUT || error == -EBUSY || error == -EMFILE)
        return refuse_for_library(&call->problem, error);
    refuse(&call->problem, error == -ENOENT ? NO_SUCH_FILE : FILE_ERROR, "path", "%s",
           mayfly_error());
    call->problem.guest_errno = -error;
    return false;
}

static bool answer_done(struct call *call, int error)
{
    return error ? refuse_for_file(call, error) : answer_json(call, 204, NULL);
}

/* --- Contents --- */

static ssize_t read_file(void *file, char *data, size_t size)
{
    ssize_t length = mayfly_file_read(file, data, size);
    return length < 0 ? -1 : length;
}

static void close_file(void *file)
{
    mayfly_file_close(file);
}

bool get_file(struct call *call)
{
    struct query query;
    mayfly_file *file;
    if (!read_query(call, &query, NULL))
        return false;
    int error = mayfly_file_open(call->box->sandbox, query.path, MAYFLY_READ, 0, &file);
    if (error)
        return refuse_for_file(call, error);
    return answer_stream(call, "application/octet-stream",
                         (struct source){file, read_file, close_file, .patient = false});
}

static bool write_file(struct call *call, const char *data, size_t size)
{
    int error = mayfly_file_write(call->sink.state, data, size);
    return !error || refuse_for_file(call, error);
}

static bool finish_file(struct call *call)
{
    mayfly_file *file = call->sink.state;
    call->sink.state = NULL;
    return answer_done(call, mayfly_file_close(file));
}

bool put_file(struct call *call)
{
    struct query query;
    if (!read_query(call, &query, put_fields))
        return false;
    mayfly_sandbox *sandbox = call->box->sandbox;
    const char *type = query.type ? query.type : "file";
    if (strcasecmp(type, "symlink") == 0)
        return field_required(query.target && *query.target, "target", &call->problem) &&
               answer_done(call, mayfly_make_link(sandbox, query.path, query.target));
    if (query.target)
        return refuse(&call->problem, INVALID_REQUEST, "target", "target needs type=symlink");
    if (strcasecmp(type, "directory") == 0)
        return answer_done(call, mayfly_make_directory(sandbox, query.path, query.mode));
    if (strcasecmp(type, "file") != 0)
        return refuse(&call->problem, INVALID_REQUEST, "type",
                      "type must be file, directory or symlink");

    mayfly_file *file;
    int error = mayfly_file_open(sandbox, query.path, query.append ? MAYFLY_APPEND : MAYFLY_WRITE,
                                 query.mode, &file);
    if (error)
        return refuse_for_file(call, error);
    call->sink = (struct sink){file, write_file, finish_file, close_file};
    return true;
}

bool delete_file(struct call *call)
{
    struct query query;
    return read_query(call, &query, delete_fields) &&
           answer_done(call, mayfly_remove(call->box->sandbox, query.path, query.recursive));
}

/* --- Entries --- */

struct listing {
    FILE *out;
    const char *separator;
};

static int add_entry(void *context, const struct mayfly_entry *entry)
{
    struct listing *listing = context;
    const char *type = S_ISREG(entry->mode)   ? "file"
                       : S_ISDIR(entry->mode) ? "directory"
                       : S_ISLNK(entry->mode) ? "symlink"
                                              : "other";
    char mode[8];
    snprintf(mode, sizeof(mode), "%04o", entry->mode & 07777);
    json_t *json = json_pack("{s:n, s:s, s:s, s:I, s:I, s:I, s:I, s:n}", "name", "type", type,
                             "mode", mode, "uid", (json_int_t)entry->uid, "gid",
                             (json_int_t)entry->gid, "size", (json_int_t)(entry->size & INT64_MAX),
                             "modified_ns", (json_int_t)entry->modified_ns, "target");
    json_set_bytes(json, "name", entry->name, strlen(entry->name));
    if (entry->link_target)
        json_set_bytes(json, "target", entry->link_target, strlen(entry->link_target));
    fputs(listing->separator, listing->out);
    listing->separator = ",";
    json_dumpf(json, listing->out, JSON_COMPACT);
    json_decref(json);
    return (uint64_t)ftell(listing->out) > LARGEST_LIST;
}

/* Written out as they come, since an entry as text is far smaller than as Jansson's values. */
static bool answer_entries(struct call *call, bool whole_directory)
{
    struct query query;
    if (!read_query(call, &query, NULL))
        return false;
    char *text;
    size_t size;
    struct listing listing = {.out = must(open_memstream(&text, &size)), .separator = ""};
    fputs(whole_directory ? "{\"entries\":[" : "", listing.out);
    int error = (whole_directory ? mayfly_list : mayfly_stat)(call->box->sandbox, query.path,
                                                              add_entry, &listing);
    fputs(whole_directory ? "]}\n" : "\n", listing.out);
    fclose(listing.out);
    if (!error)
        return answer_text(call, "application/json", must(text));
    free(text);
    if (error < 0)
        return refuse_for_file(call, error);
    refuse(&call->problem, FILE_ERROR, "path", "the list is over %d MiB",
           (int)(LARGEST_LIST >> 20));
    call->problem.guest_errno = EFBIG;
    return false;
}

bool stat_path(struct call *call)
{
    return answer_entries(call, false);
}

bool list_directory(struct call *call)
{
    return answer_entries(call, true);
}
