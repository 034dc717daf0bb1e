/* Sizes, durations, counts and limits as people type them. */
#include <inttypes.h>
#include <sys/resource.h>

#include "tools/common/values.h"
#include "unit.h"

#define MIB     (UINT64_C(1) << 20)
#define REFUSED UINT64_MAX

struct example {
    const char *text;
    uint64_t value;
};

static void check(const char *(*parse)(const char *, uint64_t *), const struct example *examples)
{
    for (; examples->text; examples++) {
        uint64_t value;
        if (parse(examples->text, &value))
            value = REFUSED;
        if (value != examples->value)
            print_error("\"%s\"\n", examples->text);
        assert_int_equal(value, examples->value);
    }
}

static const char *parse_wide_count(const char *text, uint64_t *value)
{
    uint32_t count = 0;
    const char *expected = parse_count(text, &count);
    *value = count;
    return expected;
}

TEST(sizes)
{
    static const struct example examples[] = {
        {"0", 0},
        {"4096", 4096},
        {"512M", 512 * MIB},
        {"512mb", 512 * MIB},
        {" 512 MiB\r\n", 512 * MIB},
        {"1.5GiB", 1536 * MIB},
        {".5k", 512},
        {"2.T", 2 * MIB * MIB},
        {"007 bytes", 7},
        {"0.1", 1},
        {"1.00000000000000000000000000000000000000000k", 1024},
        {"4194304T", REFUSED},
        {"18446744073709551616", REFUSED},
        {"340282366920938463463374607431768211457", REFUSED},
        {"1M1K", REFUSED},
        {"1mm", REFUSED},
        {0},
    };
    check(parse_size, examples);
}

TEST(durations)
{
    static const struct example examples[] = {
        {"0", 0},
        {"5.0", 5000},
        {"500ms", 500},
        {"2M", 120000},
        {"1h30m", 5400000},
        {"1 Hour 1 min 1", 3661000},
        {"1.5d", 129600000},
        {"4611686018427387903ms 2ms", REFUSED},
        {"1us", REFUSED},
        {"1s s", REFUSED},
        {0},
    };
    check(parse_duration, examples);
}

/* A limit of 0 is no limit at all. */
TEST(nothing_small_is_rounded_to_zero)
{
    static const struct example examples[] = {{"0.0001", 1}, {"0.00000000000000000001", 1}, {0}};
    check(parse_duration, examples);
    check(parse_size, examples);
}

TEST(counts)
{
    static const struct example examples[] = {
        {" 2 ", 2},
        {"2.000", 2},
        {"1.5", REFUSED},
        {"4294967295", UINT32_MAX},
        {"0.9999", REFUSED},
        {"4294967296", REFUSED},
        {"2k", REFUSED},
        {"1.00000000000000000001", REFUSED},
        {0},
    };
    check(parse_wide_count, examples);
}

TEST(what_is_no_number_is_refused_everywhere)
{
    static const char *const texts[] = {"",    " ",     ".",   "m",   "-1",
                                        "1 2", "1.2.3", "1,5", "1e3", "0x10"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        const struct example examples[] = {{texts[i], REFUSED}, {0}};
        check(parse_size, examples);
        check(parse_duration, examples);
        check(parse_wide_count, examples);
    }
}

TEST(fractions_are_exact)
{
    for (int round = 0; round < 20000; round++) {
        uint64_t thousandths = random_u64() >> (34 + random_below(30));
        unsigned power = random_below(4);
        char text[64];
        snprintf(text, sizeof(text), "%" PRIu64 ".%03" PRIu64 "%c", thousandths / 1000,
                 thousandths % 1000, "bKmG"[power]);
        check(parse_size,
              (struct example[]){{text, ((thousandths << 10 * power) + 999) / 1000}, {0}});
        text[strlen(text) - 1] = 's';
        check(parse_duration, (struct example[]){{text, thousandths}, {0}});
    }
}

TEST(ulimits)
{
    static const struct {
        const char *text;
        struct mayfly_ulimit limit;
    } examples[] = {
        {"nofile=64", {RLIMIT_NOFILE, 64, 64}},
        {" FSIZE = 1M : 2M ", {RLIMIT_FSIZE, MIB, 2 * MIB}},
        {"cpu=0:Unlimited", {RLIMIT_CPU, 0, UINT64_MAX}},
        {"rttime=-1", {RLIMIT_RTTIME, UINT64_MAX, UINT64_MAX}},
    };
    struct mayfly_ulimit limit;
    for (size_t i = 0; i < COUNT(examples); i++) {
        assert_null(parse_ulimit(examples[i].text, &limit));
        assert_int_equal(limit.resource, examples[i].limit.resource);
        assert_true(limit.soft == examples[i].limit.soft && limit.hard == examples[i].limit.hard);
    }
    static const char *const refused[] = {
        "nofile", "=1", "no=1", "as=", "as=1:", "as=1:2:3", "as=-2"};
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_says(parse_ulimit(refused[i], &limit), "NAME=SOFT:HARD");
    assert_says(parse_ulimit("as=2:1", &limit), "not above the hard one");
}

TEST(accelerators)
{
    enum mayfly_accel accel;
    assert_true(!parse_accel("KVM", &accel) && accel == MAYFLY_ACCEL_KVM);
    assert_true(!parse_accel("emulated\n", &accel) && accel == MAYFLY_ACCEL_EMULATED);
    assert_true(!parse_accel("auto", &accel) && accel == MAYFLY_ACCEL_AUTO);
    assert_true(parse_accel("", &accel) && parse_accel("kv", &accel));
}
