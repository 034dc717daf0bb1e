/* `mayfly cp`: works out, as Docker does, which way a copy goes and what it is to be called. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "commands.h"
#include "copy.h"
#include "result_json.h"
#include "say.h"

#define USAGE      "usage: mayfly cp [OPTIONS] SANDBOX:PATH PATH, or PATH SANDBOX:PATH"
#define MOST_LINKS 40

static char sandbox[SANDBOX_ROUTE_SIZE];

char *path_join(const char *directory, const char *name)
{
    char *path;
    bool has_slash = *directory && directory[strlen(directory) - 1] == '/';
    if (asprintf(&path, "%s%s%s", directory, has_slash ? "" : "/", name) < 0)
        abort();
    return path;
}

/* A path of this host's that has a colon is told apart by a slash before it. */
static const char *guest_path_in(const char *word)
{
    size_t length = strcspn(word, ":/");
    return length > 0 && word[length] == ':' && word[0] != '.' ? word + length + 1 : NULL;
}

/* Into a directory, a copy keeps its own name. For SOURCE/. that is ".", so the two are merged. */
static int place(const char *from, bool is_directory, const char *to, bool to_is_directory,
                 char path[PATH_MAX])
{
    size_t end = strlen(from);
    while (end > 0 && from[end - 1] == '/')
        end--;
    const char *slash = memrchr(from, '/', end), *name = slash ? slash + 1 : from;
    int length = (int)(from + end - name);
    if (strncmp(name, "..", length) == 0) {
        name = ".";
        length = 1;
    }
    if (!to_is_directory && !is_directory && to[strlen(to) - 1] == '/')
        return say("there is no directory %s", to);
    int size = to_is_directory ? snprintf(path, PATH_MAX, "%s/%.*s", to, length, name)
                               : snprintf(path, PATH_MAX, "%s", to);
    return size < PATH_MAX ? 0 : say("the path %.60s... is too long", to);
}

static int guest_stat(const char *path, const char *excuse, json_t **entry)
{
    struct request request = {"GET", sandbox, "/stat", (const char *[]){"path", path, NULL},
                              .excuse = excuse};
    int status = api_send(&request);
    *entry = request.answer;
    return status;
}

static bool is_a(const json_t *entry, const char *type)
{
    return strcmp(text_of(entry, "type"), type) == 0;
}

static int inward(const char *from, const char *to, bool follow)
{
    struct stat source;
    if ((follow ? stat(from, &source) : lstat(from, &source)) < 0)
        return say("%s: %m", from);
    if (!S_ISREG(source.st_mode) && !S_ISDIR(source.st_mode) && !S_ISLNK(source.st_mode))
        return say("%s is neither a file nor a directory", from);
    json_t *there;
    char path[PATH_MAX], *inside = path_join(to, ".");
    guest_stat(inside, "", &there);
    free(inside);
    int status = place(from, S_ISDIR(source.st_mode), to, is_a(there, "directory"), path);
    return status ? status : copy_in(sandbox, from, &source, path);
}

/* Replaces the link at the end of `path` with what it leads to. */
static void step_through_link(char path[PATH_MAX], const json_t *entry)
{
    json_t *bytes = json_get_bytes(entry, "target");
    const char *target = bytes ? json_string_value(bytes) : "", *slash = strrchr(path, '/');
    size_t kept = slash && *target != '/' ? slash + 1 - path : 0;
    snprintf(path + kept, PATH_MAX - kept, "%s", target);
    json_decref(bytes);
}

static int outward(const char *from, const char *to, bool follow)
{
    json_t *entry;
    char source[PATH_MAX], path[PATH_MAX];
    snprintf(source, sizeof(source), "%s", from);
    int status = guest_stat(from, NULL, &entry);
    for (int links = 0; !status && follow && is_a(entry, "symlink"); links++) {
        step_through_link(source, entry);
        status = links < MOST_LINKS ? guest_stat(source, NULL, &entry)
                                    : say("%s leads through too many links", from);
    }
    if (status)
        return status;
    if (is_a(entry, "other"))
        return say("%s is neither a file nor a directory", from);

    /* An earlier copy may have planted a link there, so one is followed only if spelled DIR/. */
    struct stat there;
    bool is_directory = lstat(to, &there) == 0 && S_ISDIR(there.st_mode);
    status = place(from, is_a(entry, "directory"), to, is_directory, path);
    return status ? status : copy_out(sandbox, source, entry, path);
}

int command_cp(char **argv)
{
    static const struct flag flags[] = {{'L', "follow-link", NULL, take_switch, 0,
                                         "If the source is a link, copy what it leads to"},
                                        {0}};
    bool follow = false;
    struct strings words = {0};
    int status =
        api_parse_flags(&argv, USAGE, (struct flag_group[]){{flags, &follow}, {0}}, &words);
    if (status >= 0)
        return status;
    if (words.count != 2 || !*words.items[0] || !*words.items[1])
        return say(USAGE);
    const char *from = guest_path_in(words.items[0]), *to = guest_path_in(words.items[1]);
    if (!from == !to)
        return say("exactly one of the two paths must be SANDBOX:PATH");
    const char *local = words.items[from ? 1 : 0], *remote = words.items[from ? 0 : 1];
    if (strcmp(local, "-") == 0)
        return say("for a stream, run tar or cat with `mayfly exec`");

    char name[128];
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(remote, ":"), remote);
    if ((status = api_find_sandbox(name, sandbox, NULL)))
        return status;
    return from ? outward(*from ? from : ".", local, follow)
                : inward(local, *to ? to : ".", follow);
}
