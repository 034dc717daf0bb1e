/* Fills an image from what is on this machine, or from what skopeo fetches from a registry. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "image.h"
#include "layer.h"
#include "process.h"
#include "report.h"
#include "util.h"

#define REFERENCE_LIMIT 512
#define ALPHANUMERIC    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define PULLED_LAYOUT   "pulled"

static int read_source(struct tree *files, const char *source, int workspace)
{
    bool is_stdin = strcmp(source, "-") == 0;
    CLEANUP(close_fd)
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(source, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno("cannot open it");
    if (isatty(fd))
        return fail(EINVAL, "it is a terminal; pipe an archive in, or name a file");
    if (S_ISDIR(status.st_mode) && !is_stdin)
        return layer_add_directory(files, source, workspace);
    return layer_add_archive(files, fd, PLAIN_FILES);
}

/*
 * A pipe can be read only once, and what kind of archive it holds may show only at its end. So
 * every source is first read as a root file system, and then examined.
 */
static int fill_from(struct image *image, const char *source)
{
    int error = read_source(image->root, source, image->workspace);
    if (error)
        return error;
    if (!tree_next(image->root, tree_next(image->root, NULL)))
        return fail(ENODATA, "it is empty");
    if (!container_recognize(image->root))
        return 0;

    CLEANUP(tree_free) struct tree *files = image->root;
    image->root = NULL;
    error = tree_create(image->workspace, "layers", &image->root);
    return error ? error : container_fill(image, files);
}

int import_fill(struct image *image, const char *source)
{
    const char *label = strcmp(source, "-") == 0 ? "standard input" : source;
    progress("reading %s", label);
    int error = fill_from(image, source);
    return error ? fail(-error, "cannot import %.200s: %s", label, failure()) : 0;
}

const char *registry_reference(char *typed)
{
    char *reference = trim(typed);
    if (strncasecmp(reference, "docker://", strlen("docker://")) == 0)
        reference += strlen("docker://");
    size_t length = strlen(reference);
    if (length > REFERENCE_LIMIT || strspn(reference, ALPHANUMERIC "[") == 0 ||
        strspn(reference, ALPHANUMERIC "._-/:@[]") != length || strstr(reference, "//")) {
        failure_set(0, "\"%.200s\" is not an image reference, such as ghcr.io/owner/name:tag",
                    reference);
        return NULL;
    }

    /* Only in the tag does case matter. The last part holds any tag and digest. */
    const char *part = last_part(reference);
    fold_case(reference, part - reference + strcspn(part, ":@"));
    char *digest = strchrnul(reference, '@');
    fold_case(digest, strlen(digest));

    /* The digest decides, and skopeo refuses a tag beside it. */
    char *tag = strchr(part, ':');
    if (tag && *digest && tag < digest)
        memmove(tag, digest, strlen(digest) + 1);
    return reference;
}

char *registry_image_name(const char *reference)
{
    const char *part = last_part(reference);
    return strndup(part, strcspn(part, "@"));
}

/* skopeo ends with: time="..." level=fatal msg="the cause" */
static void read_skopeo_line(char *line, struct tool_log *log)
{
    char *message = strstr(line, " level=fatal msg=\"");
    if (message) {
        message = strchr(message, '"') + 1;
        char *kept = message;
        for (const char *at = message; *at && *at != '"'; at++)
            *kept++ = at[0] == '\\' && at[1] ? *++at : *at;
        *kept = '\0';
        tool_log_cause(log, message);
    } else if (after_prefix(line, "Copying blob ")) {
        progress("fetching %.19s", after_prefix(line, "Copying blob "));
    }
}

int registry_fill(struct image *image, const char *reference, bool insecure)
{
    progress("pulling %s", reference);
    char source[sizeof("docker://") + REFERENCE_LIMIT];
    snprintf(source, sizeof(source), "docker://%s", reference);
    const char *destination = "oci:" PULLED_LAYOUT;
    const char *argv[] = {"skopeo", "--tmpdir=.", "copy", "--remove-signatures",
                          /* The default is registries.conf's, so it is not restated. */
                          insecure ? "--src-tls-verify=false" : "--", source, destination, NULL};
    struct tool skopeo = {.argv = argv, .directory = image->workspace, .read = read_skopeo_line};
    int error = tool_run(&skopeo);
    if (error && strstr(failure(), "HTTP response to HTTPS client"))
        return fail(-error, "cannot pull %s: the registry speaks plain HTTP; add --insecure",
                    reference);

    char layout[64];
    snprintf(layout, sizeof(layout), "/proc/self/fd/%d/" PULLED_LAYOUT, image->workspace);
    if (error || (error = fill_from(image, layout)))
        return fail(-error, "cannot pull %s: %s", reference, failure());
    return 0;
}
