/* An ordinary C program for WASI. Its arguments are a series of tools, each with its operands. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MIB (1 << 20)

extern char **environ;

static char buffer[MIB];

static void check(int result, const char *subject)
{
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", subject, strerror(errno));
        exit(1);
    }
}

static void put(int file, const char *data, size_t size)
{
    for (ssize_t written; size > 0; data += written, size -= written)
        check(written = write(file, data, size), "write");
}

static int open_file(const char *path, int flags)
{
    int file = strcmp(path, "-") == 0 ? flags != O_RDONLY : open(path, flags, 0644);
    check(file, path);
    return file;
}

static void copy(char **operands)
{
    int from = open_file(operands[0], O_RDONLY);
    int to = open_file(operands[1], O_WRONLY | O_CREAT | O_TRUNC);
    for (ssize_t size; (size = read(from, buffer, MIB)); put(to, buffer, size))
        check(size, "read");
}

static void fill(char **operands)
{
    int file = open_file(operands[0], O_WRONLY | O_CREAT | O_TRUNC);
    for (int left = atoi(operands[1]); left > 0; left--)
        put(file, buffer, MIB);
}

static void list(char **operands)
{
    DIR *directory = opendir(operands[0]);
    check(directory ? 0 : -1, operands[0]);
    for (const struct dirent *child; (child = readdir(directory));)
        puts(child->d_name);
    closedir(directory);
}

static void take_memory(char **operands)
{
    static char *volatile kept;
    for (int left = atoi(operands[0]); left > 0; left--) {
        check((kept = malloc(MIB)) ? 0 : -1, "malloc");
        memset(kept, 1, MIB);
    }
}

/* Every call that WASI has for files, as the filter must allow them all. */
static void work_on_files(char **operands)
{
    struct stat status;
    check(mkdir("a", 0755) | mkdir("b", 0755), "mkdir");
    int file = open_file("a/file", O_RDWR | O_CREAT | O_EXCL);
    check(pwrite(file, "hello", 5, 0) | pread(file, buffer, 5, 0) | lseek(file, 0, SEEK_END), "io");
    check(ftruncate(file, 4) | fsync(file) | fdatasync(file) | futimens(file, NULL), "sync");
    check(-posix_fadvise(file, 0, 4, POSIX_FADV_SEQUENTIAL) | fstat(file, &status), "advise");
    check(fcntl(file, F_SETFL, O_APPEND) | write(file, "!", 1) | close(file), "append");
    check(rename("a/file", "b/file") | link("b/file", "a/hard") | symlink("hard", "a/soft"),
          "link");
    check(readlink("a/soft", buffer, MIB) | stat("a/soft", &status) | lstat("a", &status), "stat");
    const struct timespec times[2] = {{1, 0}, {2, 0}};
    check(utimensat(AT_FDCWD, "a/soft", times, 0), "utimens");
    check(utimensat(AT_FDCWD, "a/soft", times, AT_SYMLINK_NOFOLLOW), "lutimens");
    check(unlink("b/file") | rmdir("b") | -isatty(1), "remove");
    (void)operands;
}

static void print_facts(char **operands)
{
    unsigned long long random;
    struct timespec resolution;
    check(getentropy(&random, sizeof(random)) | clock_getres(CLOCK_MONOTONIC, &resolution), "ask");
    printf("%lld %llx\n", (long long)time(NULL), random);
    (void)operands;
}

static void print_environment(char **operands)
{
    for (char **setting = environ; *setting; setting++)
        puts(*setting);
    (void)operands;
}

static void spin(char **operands)
{
    for (volatile char **forever = (volatile char **)operands; *forever; (void)**forever)
        continue;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int operand_count;
        void (*use)(char **operands);
    } tools[] = {
        {"copy", 2, copy},        {"fill", 2, fill},           {"list", 1, list},
        {"take", 1, take_memory}, {"facts", 0, print_facts},   {"env", 0, print_environment},
        {"spin", 1, spin},        {"files", 0, work_on_files},
    };
    for (char **word = argv + 1; word < argv + argc; fflush(stdout)) {
        const char *name = *word++;
        if (strcmp(name, "name") == 0)
            puts(argv[0]);
        else if (strcmp(name, "say") == 0)
            puts(*word++);
        else if (strcmp(name, "warn") == 0)
            fputs(*word++, stderr);
        else if (strcmp(name, "sleep") == 0)
            usleep(atoi(*word++) * 1000);
        else if (strcmp(name, "exit") == 0)
            exit(atoi(*word));
        for (size_t i = 0; i < sizeof(tools) / sizeof(tools[0]); i++) {
            if (strcmp(name, tools[i].name) == 0) {
                tools[i].use(word);
                word += tools[i].operand_count;
            }
        }
    }
    return 0;
}
