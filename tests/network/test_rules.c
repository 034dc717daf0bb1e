/* Rules as people type them. */
#include "rule.h"
#include "unit.h"

static struct rule parsed(const char *text)
{
    struct rule rule;
    const char *fault = rule_parse(text, &rule);
    assert_string_equal(fault ? text : "", "");
    return rule;
}

TEST(spellings_of_one_rule_are_one_rule)
{
    static const char *const groups[][6] = {
        {"pypi.org", "PyPI.org", "pypi.org.", " pypi.org\r\n", "pypi.org:1-65535"},
        {"*.example.com:443", "*.EXAMPLE.com.:443", "*.example.com: 443 "},
        {"public", "PUBLIC"},
        {"10.1.2.3:80,443", "[::ffff:10.1.2.3]:80,443", "[::FFFF:a01:203]:80, 443"},
        {"10.0.0.0/8", "::ffff:10.0.0.0/104"},
        {"fd00::/8:22", "[fd00::]/8:22", "[fd00::/8]:22", "FD00:0::0/8:22-22"},
        {"::1", "[::1]", "0:0:0:0:0:0:0:1"},
    };
    for (size_t group = 0; group < COUNT(groups); group++) {
        struct rule first = parsed(groups[group][0]);
        for (const char *const *text = groups[group] + 1; *text; text++) {
            struct rule other = parsed(*text);
            assert_memory_equal(&first, &other, sizeof(first));
        }
    }
}

TEST(each_kind_is_recognized)
{
    assert_int_equal(parsed("public:443").kind, RULE_PUBLIC);
    assert_int_equal(parsed("public.example").kind, RULE_NAME);
    assert_int_equal(parsed("_srv.1a.b2").kind, RULE_NAME);
    assert_int_equal(parsed("*.com").kind, RULE_SUFFIX);
    assert_int_equal(parsed("1.2.3.4").kind, RULE_ADDRESS);
    assert_int_equal(parsed("1.2.3.4/32").kind, RULE_RANGE);

    /* With no brackets, the last group is part of the address. */
    struct rule bare = parsed("fd00::1:80");
    assert_true(bare.kind == RULE_ADDRESS && rule_has_port(&bare, 81));
}

TEST(malformed_rules_say_what_is_wrong)
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {"https://pypi.org", "URL"},
        {"pypi.org/simple", "no path"},
        {"*", "write public"},
        {"*pypi.org", "wildcard"},
        {"a.*.org", "wildcard"},
        {"*.", "ASCII name"},
        {"a..b", "ASCII name"},
        {"a b", "ASCII name"},
        {"a.org,b.org", "ASCII name"},
        {"b\xc3\xbc.de", "ASCII name"},
        {"2130706433", "ASCII name"},
        {"0x7f.1", "ASCII name"},
        {"0x7F000001", "ASCII name"},
        {"0177.0.0.1", "ASCII name"},
        {"127.1", "ASCII name"},
        {"1.2.3.256", "ASCII name"},
        {"fe80::1%lo", "ASCII name"},
        {"[::1", "ASCII name"},
        {"10.0.0.1/8", "bits set"},
        {"10.0.0.0/33", "prefix"},
        {"10.0.0.0/", "prefix"},
        {"::/129", "prefix"},
        {"a:", "ports"},
        {"a:0", "ports"},
        {"a:65536", "ports"},
        {"a:99999999999999999999", "ports"},
        {"a:https", "ports"},
        {"a:90-80", "ports"},
        {"a:80,", "ports"},
        {"a:1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17", "more than 16"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *fault = rule_parse(cases[i][0], &(struct rule){0});
        assert_says(fault ? fault : cases[i][0], cases[i][1]);
    }
}

TEST(names_have_limits_on_length)
{
    char text[600] = "", name[HOST_NAME_SIZE];
    memset(text, 'a', 64);
    assert_false(name_normalize(text, name));
    memset(text, 'a', 253);
    text[63] = text[127] = text[191] = '.';
    assert_true(name_normalize(text, name));
    text[253] = 'a';
    assert_false(name_normalize(text, name));
    memset(text, 'a', sizeof(text) - 1);
    assert_says(rule_parse(text, &(struct rule){0}), "512");
}

TEST(a_suffix_matches_whole_labels_below_it)
{
    struct rule rule = parsed("*.example.com");
    assert_true(rule_has_name(&rule, "a.example.com") && rule_has_name(&rule, "a.b.example.com"));
    assert_false(rule_has_name(&rule, "example.com") || rule_has_name(&rule, "badexample.com") ||
                 rule_has_name(&rule, "a.example.com.evil.org"));
    rule = parsed("example.com");
    assert_false(rule_has_name(&rule, "a.example.com"));
}

TEST(ports_are_lists_of_ranges)
{
    struct rule rule = parsed("a:80,8000-8002");
    unsigned matched = 0;
    for (unsigned port = 0; port <= UINT16_MAX; port++)
        matched += rule_has_port(&rule, port) ? port : 0;
    assert_int_equal(matched, 80 + 8000 + 8001 + 8002);
}
