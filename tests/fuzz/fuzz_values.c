/*
 * Any text as a size, a duration, a count and a limit. Letter case and surrounding space must not
 * matter, and only a zero may come out as zero, which often means "no limit".
 */
#include <ctype.h>
#include <stdio.h>
#include <sys/resource.h>

#include "input.h"
#include "tools/common/values.h"

static void check_quantity(const char *(*parse)(const char *, uint64_t *), const char *text,
                           const char *variant)
{
    uint64_t value, again;
    const char *expected = parse(text, &value);
    assert(parse(variant, &again) == expected);
    if (!expected) {
        assert(value == again && value <= UINT64_C(1) << 62);
        assert((value > 0) == (strpbrk(text, "123456789") != NULL));
    }
}

static void check(const char *text, const char *variant)
{
    check_quantity(parse_size, text, variant);
    check_quantity(parse_duration, text, variant);
    uint32_t count;
    if (!parse_count(text, &count))
        assert(count == strtod(text, NULL));
    struct mayfly_ulimit limit;
    if (!parse_ulimit(text, &limit))
        assert(limit.resource >= 0 && limit.resource < RLIM_NLIMITS && limit.soft <= limit.hard);
    enum mayfly_accel accel;
    if (!parse_accel(text, &accel))
        assert(accel >= MAYFLY_ACCEL_KVM && accel <= MAYFLY_ACCEL_AUTO);
}

/* Bytes that are not ASCII stand for words, so that those need not be guessed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const words[] = {"0",  "1",   ".", "999999999", "000000000", " ",
                                        "ms", "GiB", "t", "nofile=",   ":",         "unlimited"};
    char text[512] = "", variant[sizeof(text) + 3], *end = text;
    for (size_t i = 0; i < size && i < 48; i++) {
        const char letter[] = {(char)data[i], '\0'};
        end = stpcpy(end, data[i] < 0x80 ? letter : words[data[i] % COUNT(words)]);
    }
    snprintf(variant, sizeof(variant), " %s\r\n", text);
    for (char *at = variant; *at; at++)
        *at = toupper(*at);

    /* A copy of the exact size, so that ASan sees a step outside it. */
    char *copy = strdup(text);
    check(copy, variant);
    free(copy);
    return 0;
}
