/* Reads an image's `config`. Keys that it does not know are for a later mayfly, and are skipped. */
#include "image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct image image;

static const char *value_of(const char *record, const char *key)
{
    return strncmp(record, key, strlen(key)) == 0 ? record + strlen(key) : NULL;
}

int image_parse(const char *records, size_t size, struct image *parsed, struct outcome *outcome)
{
    *parsed = (struct image){.directory = "/", .user = ""};
    if (size == 0 || records[size - 1] != '\0' || strcmp(records, "version=1") != 0)
        return outcome_fail(outcome, EBADMSG, "the image", "it is damaged, or from a newer mayfly");
    parsed->env = calloc(size / sizeof("env=") + 1, sizeof(*parsed->env));
    if (!parsed->env)
        return outcome_fail(outcome, ENOMEM, "the image's configuration", NULL);

    size_t count = 0;
    for (const char *record = records; record < records + size; record += strlen(record) + 1) {
        const char *value;
        if ((value = value_of(record, "env=")))
            parsed->env[count++] = value;
        else if ((value = value_of(record, "workdir=")) && *value)
            parsed->directory = value;
        else if ((value = value_of(record, "user=")))
            parsed->user = value;
    }
    return 0;
}

int image_load(const char *path, struct outcome *outcome)
{
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return outcome_fail(outcome, errno, "the image's configuration", NULL);
    const char *records = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    return image_parse(records, records == MAP_FAILED ? 0 : status.st_size, &image, outcome);
}
