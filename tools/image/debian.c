/* Fills an image with Debian: runs mmdebstrap, and takes out this machine's traces. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "apt.h"
#include "image.h"
#include "layer.h"
#include "process.h"
#include "report.h"
#include "util.h"

#define KEYRING    "/usr/share/keyrings/debian-archive-keyring.gpg"
#define BOOTSTRAP  "debian.tar"
#define SEPARATORS "," WHITESPACE
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789"

/* The recipe. dpkg's options stay in the image, and apply to what a guest installs too. */
static const char *const recipe[] = {
    "--variant=apt",
    "--include=adduser,bash,ca-certificates,coreutils,curl,git,procps,python3",
    "--dpkgopt=force-unsafe-io",
    "--dpkgopt=path-exclude=/usr/share/doc/*",
    "--dpkgopt=path-include=/usr/share/doc/*/copyright",
    "--dpkgopt=path-exclude=/usr/share/info/*",
    "--dpkgopt=path-exclude=/usr/share/locale/*",
    /* The directories stay, as some packages fail to install without them. */
    "--dpkgopt=path-exclude=/usr/share/man/*",
    "--dpkgopt=path-include=/usr/share/man/man[1-9]",
};

/* What mmdebstrap copies from the machine, or writes from our options. */
static const char *const traces[] = {"/etc/hostname", "/etc/resolv.conf",
                                     "/etc/apt/apt.conf.d/99mmdebstrap"};

/* Debian Policy 5.6.1. To apt, a final "-" would mean "remove". */
static bool is_package_name(const char *name)
{
    size_t length = strlen(name);
    return length >= 2 && strchr(LOWER_CASE, name[0]) && name[length - 1] != '-' &&
           strspn(name, LOWER_CASE "+-.") == length;
}

int debian_add_packages(char **packages, char *typed)
{
    char *rest = trim(typed);
    fold_case(rest, strlen(rest));
    for (char *name; (name = strsep(&rest, SEPARATORS));) {
        if (!*name)
            continue;
        if (!is_package_name(name))
            return fail(EINVAL, "\"%.100s\" is not the name of a Debian package", name);
        char *longer;
        if (asprintf(&longer, "%s%s%s", *packages ? *packages : "", *packages ? "," : "", name) < 0)
            return fail_memory();
        free(*packages);
        *packages = longer;
    }
    return 0;
}

static void read_mmdebstrap_line(char *line, struct tool_log *log)
{
    static const char *const stages[] = {"running apt-get", "downloading", "extracting",
                                         "installing", "creating"};
    if (after_prefix(line, "E: unable to pick chroot mode"))
        tool_log_cause(log, "without root, it takes the package fakechroot, or the package uidmap "
                            "and a line for you in /etc/subuid and /etc/subgid");
    else if (after_prefix(line, "E: "))
        tool_log_cause(log, after_prefix(line, "E: "));
    else if (after_prefix(line, "dpkg: error") || strstr(line, "No space left on device"))
        tool_log_cause(log, line);

    const char *stage = after_prefix(line, "I: ");
    for (size_t i = 0; stage && i < COUNT(stages); i++)
        if (after_prefix(stage, stages[i]))
            progress("%.*s", (int)strcspn(stage, "."), stage);
}

/*
 * The settings may hold a proxy's password, so they are not put on a command line. A file in
 * memory is one that mmdebstrap can still open once it has become another user.
 */
static int make_settings_file(int workspace, FILE **file)
{
    int fd = memfd_create("apt.conf", MFD_CLOEXEC);
    *file = fd < 0 ? NULL : fdopen(fd, "w+");
    if (!*file)
        return fail_errno("cannot pass on apt's settings");
    apt_write_build_settings(workspace, *file);
    if (fflush(*file) != 0 || lseek(fd, 0, SEEK_SET) < 0)
        return fail_errno("cannot pass on apt's settings");
    return 0;
}

static int bootstrap(int workspace, const struct apt_sources *sources, const char *packages,
                     int archive)
{
    CLEANUP(close_stream) FILE *settings = NULL;
    int error = make_settings_file(workspace, &settings);
    if (error)
        return error;

    const char *argv[COUNT(recipe) + SOURCE_LIMIT + 10] = {"mmdebstrap", "--format=tar",
                                                           "--aptopt=/dev/stdin"};
    size_t count = 3;
    for (size_t i = 0; i < COUNT(recipe); i++)
        argv[count++] = recipe[i];
    if (packages) {
        argv[count++] = "--include";
        argv[count++] = packages;
    }
    if (access(KEYRING, R_OK) == 0)
        argv[count++] = "--keyring=" KEYRING;
    argv[count++] = sources->release;
    argv[count++] = "-";
    char lines[SOURCE_LIMIT][sizeof("deb ") + sizeof(struct apt_source)];
    for (size_t i = 0; i < sources->count; i++) {
        const struct apt_source *source = &sources->list[i];
        snprintf(lines[i], sizeof(lines[i]), "deb %s %s %s", source->uri, source->suite,
                 source->component);
        argv[count++] = lines[i];
    }

    /* The user that mmdebstrap becomes could not stand in the workspace. */
    CLEANUP(close_fd) int top = open("/", O_PATH | O_CLOEXEC);
    struct tool mmdebstrap = {.argv = argv,
                              .directory = top,
                              .input = fileno(settings),
                              .output = archive,
                              .read = read_mmdebstrap_line};
    return tool_run(&mmdebstrap);
}

static int create_in_image(struct tree *root, const char *path, FILE **file)
{
    struct attributes attributes = {.mode = S_IFREG | 0644, .mtime.tv_sec = time(NULL)};
    int fd = tree_add_file(root, path, &attributes, 0);
    if (fd < 0)
        return fd;
    *file = fdopen(fd, "w");
    return *file ? 0 : fail_memory();
}

static int adapt_to_guest(struct image *image, const struct apt_sources *sources)
{
    tree_begin_layer(image->root);
    int error = 0;
    for (size_t i = 0; i < COUNT(traces) && !error; i++)
        error = tree_whiteout(image->root, traces[i]);

    FILE *file;
    if (error || (error = create_in_image(image->root, "/etc/apt/sources.list", &file)))
        return error;
    apt_write_guest_sources(sources, file);
    if ((error = stream_finish(&file)) ||
        (error = create_in_image(image->root, "/etc/apt/apt.conf.d/90mayfly", &file)))
        return error;
    fputs("Acquire::Languages \"none\";\n", file);
    apt_write_guest_settings(image->workspace, file);
    if ((error = stream_finish(&file)))
        return error;

    /* The one UTF-8 locale that needs no locale files. */
    return config_add(&image->config, "env=", "LANG=C.UTF-8");
}

int debian_fill(struct image *image, const char *packages)
{
    struct apt_sources sources;
    apt_find_sources(image->workspace, &sources);
    const char *mirror = sources.list[0].uri;
    progress("building Debian %s from %s", sources.release,
             apt_has_login(mirror) ? "a private mirror" : mirror);

    CLEANUP(close_fd)
    int archive = openat(image->workspace, BOOTSTRAP, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (archive < 0 || unlinkat(image->workspace, BOOTSTRAP, 0) < 0)
        return fail_errno("cannot write to the image store");
    int error = bootstrap(image->workspace, &sources, packages, archive);
    if (!error && lseek(archive, 0, SEEK_SET) < 0)
        error = fail_errno("cannot read from the image store");
    if (error || (error = layer_add_archive(image->root, archive, PLAIN_FILES)))
        return fail(-error, "cannot build Debian: %s", failure());
    return adapt_to_guest(image, &sources);
}
