/*
 * The one job that every tier can run, compiled for Linux and for WASI.
 *
 * usage: job [wait|files]
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILES 2000

static char page[4096];

static int write_one(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    return file < 0 || write(file, page, sizeof(page)) != sizeof(page) ? -1 : close(file);
}

static int read_one(const char *path)
{
    struct stat status;
    int file = stat(path, &status) < 0 ? -1 : open(path, O_RDONLY);
    return file < 0 || read(file, page, sizeof(page)) != sizeof(page) ? -1 : close(file);
}

static int for_each_file(int (*act)(const char *path))
{
    for (int i = 0; i < FILES; i++) {
        char path[32];
        snprintf(path, sizeof(path), "/tmp/file-%d", i);
        if (act(path) < 0) {
            perror(path);
            return -1;
        }
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 0;
    if (strcmp(argv[1], "wait") == 0)
        return write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, page, 1) < 0;
    return for_each_file(write_one) || for_each_file(read_one) || for_each_file(unlink);
}
