/*
 * A new directory is filled under a hidden name and then exchanged with the old. Its maker holds a
 * lock on it, so a hidden directory that nobody has locked is a dead process's, and is swept away.
 */
#include "store.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "big_files.h"
#include "descriptors.h"
#include "paths.h"
#include "tree.h"

#define HIDDEN        ".new-"
#define OPEN_ATTEMPTS 5

static const char *const part_names[PART_COUNT] = {"memory", "disk", "image"};

static uint64_t modified_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * UINT64_C(1000000000) + status->st_mtim.tv_nsec;
}

/*
 * Differs for a copy of a file and after any write, even where the time was carried over or put
 * back. An image's change time is left out: each snapshot that links to it moves that on.
 */
static uint64_t stamp_of(const struct stat *status, enum part part)
{
    struct timespec changed = part == PART_IMAGE ? (struct timespec){0} : status->st_ctim;
    uint64_t facts[] = {status->st_ino, modified_ns(status), changed.tv_sec, changed.tv_nsec};
    return checksum_of(facts, sizeof(facts));
}

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* --- Reading --- */

/* While a file's stamp is as it was sealed, the file need not be read. */
static int open_part(int directory, enum part part, struct stored *stored)
{
    const struct part_seal *seal = &stored->manifest.parts[part];
    struct stat status;
    int file = stored->parts[part] = openat(directory, part_names[part], O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return fail(EBADMSG, "its %s is missing", part_names[part]);
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno("its %s", part_names[part]);

    uint64_t checksum = seal->checksum;
    int error = stamp_of(&status, part) == seal->stamp ? 0 : file_checksum(file, &checksum);
    if (!error && ((uint64_t)status.st_size != seal->size || checksum != seal->checksum))
        return fail(EBADMSG, "its %s is damaged", part_names[part]);
    return error;
}

static int open_parts(int directory, struct stored *stored)
{
    uint8_t encoded[MANIFEST_MAX];
    SCOPED int file = openat(directory, "manifest", O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, encoded, sizeof(encoded));
    if (size < 0)
        return errno == ENOENT ? fail(EBADMSG, "its manifest is missing")
                               : fail_errno("its manifest");
    int error = manifest_decode(encoded, size, &stored->manifest);
    for (int part = 0; part < PART_COUNT && !error; part++) {
        if (stored->manifest.parts[part].size)
            error = open_part(directory, part, stored);
    }
    return error;
}

static bool still_at(const char *path, int directory)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(directory, &opened) == 0 &&
           named.st_ino == opened.st_ino;
}

/* A directory that is replaced while we read it is being emptied, so we turn to its successor. */
int store_open(const char *path, struct stored *stored)
{
    *stored = STORED_NOTHING;
    for (int attempt = 1;; attempt++) {
        SCOPED int directory = open_directory(AT_FDCWD, path);
        if (directory < 0)
            return fail_errno("%s", path);
        int error = open_parts(directory, stored);
        if (!error)
            return 0;
        store_close(stored);
        if (attempt == OPEN_ATTEMPTS || still_at(path, directory))
            return error;
    }
}

void store_close(struct stored *stored)
{
    for (int part = 0; part < PART_COUNT; part++)
        close_fd(&stored->parts[part]);
}

/* --- Writing --- */

static void empty_and_remove(int parent, const char *name)
{
    SCOPED int directory = open_directory(parent, name);
    unlinkat(directory, "manifest", 0);
    for (int part = 0; part < PART_COUNT; part++)
        unlinkat(directory, part_names[part], 0);
    unlinkat(parent, name, directory < 0 ? 0 : AT_REMOVEDIR);
}

static void sweep(const char *path)
{
    DIR *parent = opendir(path);
    if (!parent)
        return;
    for (const struct dirent *child; (child = readdir(parent));) {
        if (strncmp(child->d_name, HIDDEN, strlen(HIDDEN)) != 0)
            continue;
        SCOPED int directory = open_directory(dirfd(parent), child->d_name);
        if (directory >= 0 && flock(directory, LOCK_EX | LOCK_NB) == 0)
            empty_and_remove(dirfd(parent), child->d_name);
    }
    closedir(parent);
}

/* Returns it open and locked. Another's sweep may take it before the lock does; then we try again.
 */
static int make_hidden(const char *beside, char hidden[PATH_MAX])
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof(parent), "%.*s", (int)(strrchr(beside, '/') - beside), beside);
    sweep(parent);
    for (;;) {
        int error = path_format(hidden, "%s/" HIDDEN "XXXXXX", parent);
        if (error)
            return error;
        if (!mkdtemp(hidden))
            return fail_errno("cannot write in %s", parent);
        SCOPED int directory = open_directory(AT_FDCWD, hidden);
        if (directory < 0 ? errno != ENOENT : TEMP_FAILURE_RETRY(flock(directory, LOCK_EX)) < 0)
            return fail_errno("%s", hidden);
        if (directory >= 0 && still_at(hidden, directory))
            return take_fd(&directory);
    }
}

/* The time is put back, to one that no write has given the file and that any write will change. */
static int seal(int file, enum part part, struct part_seal *seal)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return fail_errno("cannot store the %s", part_names[part]);
    if (part != PART_IMAGE) {
        status.st_mtim = (struct timespec){.tv_sec = status.st_mtim.tv_sec - 3600};
        futimens(file, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim});
    }
    *seal = (struct part_seal){.size = status.st_size};
    return fsync(file) < 0 ? fail_errno("cannot store the %s", part_names[part])
                           : file_checksum(file, &seal->checksum);
}

static int write_manifest(int directory, const struct manifest *manifest)
{
    struct byte_queue encoded = {0};
    manifest_encode(manifest, &encoded);
    SCOPED int file = openat(directory, "manifest", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = !encoded.failed && file >= 0 &&
                   write_fully(file, queue_front(&encoded), encoded.size) == 0 && fsync(file) == 0;
    int error = written ? 0 : fail_errno("cannot store the manifest");
    queue_free(&encoded);
    return error;
}

static int fill(int directory, struct stored *stored)
{
    for (int part = 0; part < PART_COUNT; part++) {
        if (stored->parts[part] < 0)
            continue;
        int error = file_give_name(stored->parts[part], directory, part_names[part]);
        if (error)
            return error;
        SCOPED int named = openat(directory, part_names[part], O_RDONLY | O_CLOEXEC);
        struct stat status;
        if (fsync(named) < 0 || fstat(named, &status) < 0)
            return fail_errno("cannot store the %s", part_names[part]);
        stored->manifest.parts[part].stamp = stamp_of(&status, part);
    }
    int error = write_manifest(directory, &stored->manifest);
    return error || fsync(directory) == 0 ? error : fail_errno("cannot store the manifest");
}

static int move_into_place(const char *hidden, const char *path)
{
    bool moved = rename(hidden, path) == 0 ||
                 renameat2(AT_FDCWD, hidden, AT_FDCWD, path, RENAME_EXCHANGE) == 0;
    if (!moved)
        return fail_errno("cannot replace %s", path);
    SCOPED int directory = open_directory(AT_FDCWD, path);
    SCOPED int parent = open_directory(directory, "..");
    fsync(parent);
    return 0;
}

/* The slow work comes first, while the files have no names to leave behind. */
int store_publish(const char *path, struct stored *stored)
{
    int error = 0;
    for (int part = 0; part < PART_COUNT && !error; part++) {
        if (stored->parts[part] >= 0)
            error = seal(stored->parts[part], part, &stored->manifest.parts[part]);
    }
    char hidden[PATH_MAX];
    SCOPED int directory = error ? error : make_hidden(path, hidden);
    if (directory < 0)
        return directory;
    if (!(error = fill(directory, stored)))
        error = move_into_place(hidden, path);
    empty_and_remove(AT_FDCWD, hidden);
    return error;
}

int store_remove(const char *path)
{
    char hidden[PATH_MAX];
    SCOPED int directory = make_hidden(path, hidden);
    if (directory < 0)
        return directory;
    int error = rename(path, hidden) < 0 ? fail_errno("%s", path) : 0;
    empty_and_remove(AT_FDCWD, hidden);
    return error;
}

void store_prune(const char *path, size_t kept)
{
    DIR *directory = opendir(path);
    if (!directory)
        return;
    char oldest[PATH_MAX];
    uint64_t oldest_time = UINT64_MAX;
    size_t count = 0;
    for (const struct dirent *child; (child = readdir(directory));) {
        struct stat status;
        if (child->d_name[0] == '.' || fstatat(dirfd(directory), child->d_name, &status, 0) < 0 ||
            !S_ISDIR(status.st_mode))
            continue;
        count++;
        if (modified_ns(&status) < oldest_time &&
            !path_format(oldest, "%s/%s", path, child->d_name))
            oldest_time = modified_ns(&status);
    }
    closedir(directory);
    if (count > kept && oldest_time != UINT64_MAX && store_remove(oldest) == 0)
        store_prune(path, kept);
}
