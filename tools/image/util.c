/* Implements the small things that every part needs. */
#include "util.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

void close_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

void free_text(char **text)
{
    free(*text);
}

const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *trim(char *text)
{
    if (after_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    text += strspn(text, WHITESPACE);
    size_t length = strlen(text);
    while (length > 0 && strchr(WHITESPACE, text[length - 1]))
        text[--length] = '\0';
    return text;
}

void fold_case(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text[i] = tolower((unsigned char)text[i]);
}

int stream_create(int directory, const char *name, FILE **stream)
{
    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno("cannot write to the image store");
    *stream = fdopen(fd, "w");
    if (*stream)
        return 0;
    close(fd);
    return fail_memory();
}

int stream_finish(FILE **stream)
{
    bool failed = ferror(*stream);
    failed |= fclose(*stream) != 0;
    *stream = NULL;
    return failed ? fail_errno("cannot write to the image store") : 0;
}
