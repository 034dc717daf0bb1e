/* Reads numbers with units, exactly: no floating point, and no locale. */
#include "values.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define LARGEST       (UINT64_C(1) << 62)
#define FINEST_DIGITS UINT64_C(1000000000000)

struct unit {
    const char *spellings; /* each between spaces */
    uint64_t worth;
};

struct span {
    const char *at, *end;
};

static struct span trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return (struct span){start, end};
}

static struct span whole(const char *text)
{
    return trimmed(text, text + strlen(text));
}

static bool spells(struct span word, const char *spellings)
{
    size_t length = word.end - word.at;
    for (const char *space = spellings; space[1]; space = strchr(space + 1, ' ')) {
        if (strncasecmp(space + 1, word.at, length) == 0 && strcspn(space + 1, " ") == length)
            return true;
    }
    return false;
}

/* Takes one number and its unit from the front. Any fraction of the smallest unit rounds up. */
static bool take_quantity(struct span *text, const struct unit *units, size_t unit_count,
                          uint64_t *value)
{
    unsigned __int128 digits = 0;
    uint64_t scale = 1;
    bool any = false, in_fraction = false, finer = false;
    for (; text->at < text->end && digits < (unsigned __int128)LARGEST * scale; text->at++) {
        if (*text->at == '.' && !in_fraction) {
            in_fraction = true;
        } else if (!isdigit((unsigned char)*text->at)) {
            break;
        } else if (scale < FINEST_DIGITS) {
            any = true;
            digits = digits * 10 + (*text->at - '0');
            scale *= in_fraction ? 10 : 1;
        } else if (*text->at != '0') {
            finer = true;
        }
    }
    digits += finer;

    *text = trimmed(text->at, text->end);
    struct span word = {text->at, text->at};
    while (word.end < text->end && isalpha((unsigned char)*word.end))
        word.end++;
    *text = trimmed(word.end, text->end);
    for (const struct unit *unit = units; any && unit < units + unit_count; unit++) {
        if (spells(word, unit->spellings) && digits / scale < LARGEST / unit->worth) {
            *value = (uint64_t)((digits * unit->worth + scale - 1) / scale);
            return word.at < word.end || text->at == text->end;
        }
    }
    return false;
}

static bool is_size(struct span text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"  b byte bytes ", 1},
        {" k kb ki kib ", UINT64_C(1) << 10},
        {" m mb mi mib ", UINT64_C(1) << 20},
        {" g gb gi gib ", UINT64_C(1) << 30},
        {" t tb ti tib ", UINT64_C(1) << 40},
    };
    return take_quantity(&text, units, LENGTH(units), bytes) && text.at == text.end;
}

const char *parse_size(const char *text, uint64_t *bytes)
{
    return is_size(whole(text), bytes) ? NULL : "a size such as 512M or 1.5GiB";
}

const char *parse_duration(const char *text, uint64_t *milliseconds)
{
    static const struct unit units[] = {
        {" ms msec msecs millisecond milliseconds ", 1}, {"  s sec secs second seconds ", 1000},
        {" m min mins minute minutes ", 60 * 1000},      {" h hr hrs hour hours ", 60 * 60 * 1000},
        {" d day days ", 24 * 60 * 60 * 1000},
    };
    struct span rest = whole(text);
    *milliseconds = 0;
    do {
        uint64_t part;
        if (!take_quantity(&rest, units, LENGTH(units), &part) || (*milliseconds += part) > LARGEST)
            return "a duration such as 500ms, 30s or 2m";
    } while (rest.at < rest.end);
    return NULL;
}

/* 2.0 passes, and 1.5 does not. */
const char *parse_count(const char *text, uint32_t *count)
{
    static const struct unit none = {"  ", 1};
    struct span rest = whole(text);
    bool has_fraction = strpbrk(text + strcspn(text, "."), "123456789");
    uint64_t value;
    if (has_fraction || !take_quantity(&rest, &none, 1, &value) || value > UINT32_MAX)
        return "a whole number";
    *count = value;
    return NULL;
}

static bool is_limit(struct span text, uint64_t *limit)
{
    *limit = UINT64_MAX;
    return spells(text, " unlimited infinity -1 ") || is_size(text, limit);
}

static const char *const resources[] = {
    [RLIMIT_CPU] = " cpu ",         [RLIMIT_FSIZE] = " fsize ",
    [RLIMIT_DATA] = " data ",       [RLIMIT_STACK] = " stack ",
    [RLIMIT_CORE] = " core ",       [RLIMIT_RSS] = " rss ",
    [RLIMIT_NPROC] = " nproc ",     [RLIMIT_NOFILE] = " nofile ",
    [RLIMIT_MEMLOCK] = " memlock ", [RLIMIT_AS] = " as ",
    [RLIMIT_LOCKS] = " locks ",     [RLIMIT_SIGPENDING] = " sigpending ",
    [RLIMIT_NICE] = " nice ",       [RLIMIT_MSGQUEUE] = " msgqueue ",
    [RLIMIT_RTPRIO] = " rtprio ",   [RLIMIT_RTTIME] = " rttime ",
};

const char *ulimit_name(int resource)
{
    return resources[resource];
}

const char *parse_ulimit(const char *text, struct mayfly_ulimit *ulimit)
{
    const char *expected = "NAME=N or NAME=SOFT:HARD, with a name such as nofile, fsize or stack";
    const char *end = text + strlen(text), *equals = strchr(text, '=');
    if (!equals)
        return expected;
    ulimit->resource = 0;
    while (!spells(trimmed(text, equals), resources[ulimit->resource])) {
        if (++ulimit->resource == LENGTH(resources))
            return expected;
    }
    const char *colon = strchr(equals, ':');
    if (!is_limit(trimmed(equals + 1, colon ? colon : end), &ulimit->soft) ||
        !is_limit(trimmed(colon ? colon + 1 : equals + 1, end), &ulimit->hard))
        return expected;
    return ulimit->soft <= ulimit->hard ? NULL : "a soft limit that is not above the hard one";
}

static bool is_port(struct span text, uint16_t *port)
{
    unsigned number = 0;
    for (; text.at < text.end && isdigit((unsigned char)*text.at) && number <= UINT16_MAX;
         text.at++)
        number = number * 10 + (*text.at - '0');
    *port = number;
    return text.at == text.end && number <= UINT16_MAX;
}

/* Takes what follows the last colon, or everything, off the end. */
static struct span take_last_field(struct span *text)
{
    const char *colon = memrchr(text->at, ':', text->end - text->at);
    struct span field = trimmed(colon ? colon + 1 : text->at, text->end);
    text->end = colon ? colon : text->at;
    return field;
}

const char *parse_publication(const char *text, struct publication *publication)
{
    struct span rest = whole(text);
    if (rest.end - rest.at > 4 && strncasecmp(rest.end - 4, "/tcp", 4) == 0)
        rest.end -= 4;
    bool has_ports = is_port(take_last_field(&rest), &publication->guest_port) &&
                     is_port(take_last_field(&rest), &publication->host_port);
    if (rest.end - rest.at > 2 && rest.at[0] == '[' && rest.end[-1] == ']')
        rest = (struct span){rest.at + 1, rest.end - 1};
    size_t length = rest.end - rest.at;
    if (!has_ports || !publication->guest_port || length >= sizeof(publication->host_address))
        return "HOSTPORT:GUESTPORT, perhaps after an address, as in 8080:80 or 0.0.0.0:8080:80";
    *(char *)mempcpy(publication->host_address, rest.at, length) = '\0';
    return NULL;
}

const char *parse_accel(const char *text, enum mayfly_accel *accel)
{
    static const char *const names[] = {[MAYFLY_ACCEL_KVM] = " kvm ",
                                        [MAYFLY_ACCEL_EMULATED] = " emulated ",
                                        [MAYFLY_ACCEL_AUTO] = " auto "};
    for (*accel = MAYFLY_ACCEL_KVM; *accel < LENGTH(names); ++*accel) {
        if (spells(whole(text), names[*accel]))
            return NULL;
    }
    return "auto, kvm or emulated";
}

const char *parse_tier(const char *text, enum mayfly_tier *tier)
{
    static const char *const names[] = {[MAYFLY_TIER_MICROVM] = " microvm ",
                                        [MAYFLY_TIER_GVISOR] = " gvisor ",
                                        [MAYFLY_TIER_CONTAINER] = " container ",
                                        [MAYFLY_TIER_WASM] = " wasm webassembly "};
    for (*tier = MAYFLY_TIER_MICROVM; *tier < LENGTH(names); ++*tier) {
        if (spells(whole(text), names[*tier]))
            return NULL;
    }
    return "microvm, gvisor, container or wasm";
}

const char *parse_risk(const char *text, enum mayfly_risk *risk)
{
    *risk = spells(whole(text), " low ") ? MAYFLY_RISK_LOW : MAYFLY_RISK_HIGH;
    return spells(whole(text), " low high ") ? NULL : "low or high";
}

const char *tier_name(enum mayfly_tier tier)
{
    static const char *const names[] = {[MAYFLY_TIER_MICROVM] = "microvm",
                                        [MAYFLY_TIER_GVISOR] = "gvisor",
                                        [MAYFLY_TIER_CONTAINER] = "container",
                                        [MAYFLY_TIER_WASM] = "wasm"};
    return names[tier];
}

const char *risk_name(enum mayfly_risk risk)
{
    static const char *const names[] = {[MAYFLY_RISK_LOW] = "low", [MAYFLY_RISK_HIGH] = "high"};
    return names[risk];
}
