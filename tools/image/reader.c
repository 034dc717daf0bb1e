/*
 * Feeds libarchive, which decompresses everything but gzip. It ignores gzip's checksum, and would
 * let a damaged tarball become an image. So input goes through zlib, which passes on whatever is
 * not gzip as it is.
 */
#include "reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "report.h"
#include "util.h"

#define CHUNK_SIZE     (256 * 1024)
#define PADDING_CHUNKS 16 /* how far past the last member to look for the checksum */

struct input {
    gzFile stream;
    char chunk[CHUNK_SIZE];
};

static la_ssize_t read_input(struct archive *reader, void *context, const void **chunk)
{
    struct input *input = context;
    *chunk = input->chunk;
    int length = gzread(input->stream, input->chunk, sizeof(input->chunk)), code;
    gzerror(input->stream, &code);
    if (code == Z_OK)
        return length;
    if (code == Z_ERRNO)
        archive_set_error(reader, errno, "cannot read it: %s", strerror(errno));
    else
        archive_set_error(reader, EBADMSG, "its gzip data is %s",
                          code == Z_BUF_ERROR ? "truncated" : "damaged");
    return ARCHIVE_FATAL;
}

static int close_input(struct archive *reader, void *context)
{
    struct input *input = context;
    la_ssize_t length = 1;
    const void *unused;
    for (int i = 0; i < PADDING_CHUNKS && length > 0 && !gzdirect(input->stream); i++)
        length = read_input(reader, input, &unused);
    gzclose(input->stream);
    free(input);
    return length < 0 ? ARCHIVE_FATAL : ARCHIVE_OK;
}

/* zlib closes the descriptor that it is given, so it gets a copy. */
static struct input *open_input(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    struct input *input = malloc(sizeof(*input));
    if (copy >= 0 && input && (input->stream = gzdopen(copy, "r")))
        return input;
    close_fd(&copy);
    free(input);
    return NULL;
}

int reader_open(int fd, int (*support)(struct archive *), struct archive **reader)
{
    *reader = archive_read_new();
    struct input *input = *reader ? open_input(fd) : NULL;
    if (!input)
        return fail_errno("cannot start to read it");
    /* Not "all": some of the other filters run a program. */
    archive_read_support_filter_zstd(*reader);
    archive_read_support_filter_xz(*reader);
    archive_read_support_filter_bzip2(*reader);
    archive_read_support_format_empty(*reader);
    support(*reader);
    if (archive_read_open(*reader, input, NULL, read_input, close_input) == ARCHIVE_OK)
        return 0;
    reader_failure(*reader);
    return fail(EBADMSG, "it is not a readable tar archive (%s)", failure());
}

int reader_finish(struct archive *reader)
{
    return archive_read_close(reader) == ARCHIVE_OK ? 0 : reader_failure(reader);
}

void reader_free(struct archive **reader)
{
    archive_read_free(*reader);
}

int reader_failure(struct archive *reader)
{
    const char *message = archive_error_string(reader);
    return fail(EBADMSG, "%s", message ? message : "the archive is damaged");
}
