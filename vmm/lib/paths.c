/* Finds mayfly's directories, and turns the names that users choose into file names. */
#include "paths.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "error.h"

#define NAME_LIMIT 100

int path_format(char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX)
        return fail(ENAMETOOLONG, "the path %.60s... is too long", path);
    return 0;
}

static const char *setting(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && *value ? value : NULL;
}

static int make_directories(char *path)
{
    if (access(path, F_OK) == 0)
        return 0;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return fail_errno("cannot make the directory %s", path);
    return 0;
}

/* Our own variable wins, then the XDG one, then the XDG default under $HOME. */
static int user_directory(const char *ours, const char *xdg, const char *under_home,
                          const char *leaf, char *path)
{
    int error;
    if (setting(ours))
        error = path_format(path, "%s/%s", setting(ours), leaf);
    else if (setting(xdg))
        error = path_format(path, "%s/mayfly/%s", setting(xdg), leaf);
    else if (setting("HOME"))
        error = path_format(path, "%s/%s/mayfly/%s", setting("HOME"), under_home, leaf);
    else
        error = fail(ENOENT, "neither HOME nor %s is set; set one to a writable directory", ours);
    return error ? error : make_directories(path);
}

int path_of_cache(char *path)
{
    return user_directory("MAYFLY_CACHE_DIR", "XDG_CACHE_HOME", ".cache", "templates", path);
}

int path_of_runtime(char *path)
{
    int error;
    if (setting("MAYFLY_RUNTIME_DIR"))
        error = path_format(path, "%s", setting("MAYFLY_RUNTIME_DIR"));
    else if (setting("XDG_RUNTIME_DIR") && access(setting("XDG_RUNTIME_DIR"), W_OK) == 0)
        error = path_format(path, "%s/mayfly", setting("XDG_RUNTIME_DIR"));
    else
        error = path_format(path, "/tmp/mayfly-%u", geteuid());
    if (error || (error = make_directories(path)))
        return error;

    /* In /tmp, someone else may have got there first. */
    struct stat status;
    if (lstat(path, &status) < 0)
        return fail_errno("%s", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return fail(EPERM, "%s is not a directory private to you; set MAYFLY_RUNTIME_DIR", path);
    return 0;
}

static char installed[PATH_MAX];

/* The parts lie in lib/mayfly, beside the lib/ or bin/ that holds this code. */
static void find_installed(void)
{
    Dl_info symbol;
    struct link_map *object = NULL;
    dladdr1(installed, &symbol, (void **)&object, RTLD_DL_LINKMAP);
    char file[PATH_MAX];
    if (realpath(object && object->l_name[0] ? object->l_name : "/proc/self/exe", file)) {
        *strrchr(file, '/') = '\0';
        static const char *const candidates[] = {"/../lib/mayfly", "/mayfly", ""};
        for (size_t i = 0; i < sizeof(candidates) / sizeof(candidates[0]); i++) {
            char monitor[PATH_MAX];
            if (path_format(monitor, "%s%s/mayfly-vmm", file, candidates[i]) == 0 &&
                realpath(monitor, installed)) {
                *strrchr(installed, '/') = '\0';
                return;
            }
        }
    }
    /* A program that links the static library may be anywhere. */
    path_format(installed, "%s", MAYFLY_LIBEXEC);
}

static int installed_directory(char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (setting("MAYFLY_LIBEXEC_DIR"))
        return path_format(path, "%s", setting("MAYFLY_LIBEXEC_DIR"));
    pthread_once(&once, find_installed);
    return path_format(path, "%s", installed);
}

/* Letter case is folded, so that a name means one thing on every file system. */
static int file_name(const char *kind, const char *name, char *folded)
{
    size_t length = strlen(name);
    size_t usable = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                 "0123456789._-:");
    if (length == 0 || length > NAME_LIMIT || usable != length || strchr("._-:", name[0]))
        return fail(EINVAL,
                    "\"%.120s\" cannot name %s: use up to %d letters, digits and \"._-:\", "
                    "starting with a letter or digit",
                    name, kind, NAME_LIMIT);
    for (size_t i = 0; i <= length; i++)
        folded[i] = name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i];
    return 0;
}

int path_in_place(enum mayfly_place place, const char *name, char *path)
{
    static const struct {
        const char *kind, *leaf, *suffix;
    } places[] = {
        [MAYFLY_IMAGES] = {"an image", "images", ".img"},
        [MAYFLY_SNAPSHOTS] = {"a snapshot", "snapshots", ""},
        [MAYFLY_INSTALLED] = {"a part of mayfly", NULL, ""},
        [MAYFLY_SOCKETS] = {"a socket", NULL, ".sock"},
    };
    if ((size_t)place >= sizeof(places) / sizeof(places[0]))
        return fail(EINVAL, "there is no place number %d", place);

    char folded[NAME_LIMIT + 1];
    int error = name ? file_name(places[place].kind, name, folded) : 0;
    if (error)
        return error;

    char directory[PATH_MAX];
    if (place == MAYFLY_INSTALLED)
        error = installed_directory(directory);
    else if (place == MAYFLY_SOCKETS)
        error = path_of_runtime(directory);
    else
        error = user_directory("MAYFLY_DATA_DIR", "XDG_DATA_HOME", ".local/share",
                               places[place].leaf, directory);
    if (error)
        return error;
    if (!name)
        return path_format(path, "%s", directory);
    return path_format(path, "%s/%s%s", directory, folded, places[place].suffix);
}

int mayfly_path(enum mayfly_place place, const char *name, char **path)
{
    char found[PATH_MAX];
    int error = path_in_place(place, name, found);
    if (error)
        return error;
    *path = strdup(found);
    return *path ? 0 : fail_errno("cannot copy a path");
}
