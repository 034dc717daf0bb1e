/* An image's configuration, as init reads it. Each setting must be the value of a whole record. */
#include <errno.h>

#include "guest-init/image.h"
#include "input.h"

static void check_value(const char *value, const char *key, const char *records, size_t size)
{
    const char *record = value - strlen(key);
    assert(record > records && value < records + size);
    assert(record[-1] == '\0' && strncmp(record, key, strlen(key)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const keys[] = {"env=", "workdir=", "user=", "version=", "env", ""};
    char text[2048], *end = stpcpy(text, "version=1") + 1;
    input_begin(data, size);
    for (unsigned left = take_below(64); left > 0; left--) {
        end = stpcpy(end, TAKE_ONE_OF(keys));
        end = stpcpy(end, take_text()) + 1;
    }
    size = end - text;
    if (take_rarely())
        take_damage(text, size);
    size = take_usually(size) % (size + 1);
    char *records = memcpy(malloc(size), text, size);

    struct image parsed;
    struct outcome outcome;
    int error = image_parse(records, size, &parsed, &outcome);
    assert(error == 0 || error == -EBADMSG);
    for (size_t i = 0; !error && parsed.env[i]; i++)
        check_value(parsed.env[i], "env=", records, size);
    if (*parsed.user)
        check_value(parsed.user, "user=", records, size);
    if (strcmp(parsed.directory, "/") != 0)
        check_value(parsed.directory, "workdir=", records, size);
    assert(*parsed.directory);
    free(parsed.env);
    free(records);
    return 0;
}
