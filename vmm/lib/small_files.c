/* The kernel takes or gives such a file whole, so nothing here loops. */
#include "small_files.h"

#include <fcntl.h>
#include <string.h>

#include "descriptors.h"

void read_text(int directory, const char *name, char *text, size_t size)
{
    SCOPED int file = openat(directory, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
}

int write_text(int directory, const char *name, const char *text)
{
    SCOPED int file = openat(directory, name, O_WRONLY | O_CLOEXEC);
    return file < 0 || write(file, text, strlen(text)) < 0 ? -1 : 0;
}
