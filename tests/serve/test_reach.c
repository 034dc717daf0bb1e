/* The ceiling on the network, against the policy that it must bound. Nothing here makes a socket.
 */
#include "tools/serve/reach.h"
#include "unit.h"

#define MOST_RULES 4

static const char *const hosts[] = {
    "public", "example.com", "*.example.com", "a.example.com", "*.a.example.com", "*.com", "b.org",
};

/* Near the edges of each kind of address. */
static const char *const addresses[] = {
    "8.8.8.8",
    "9.255.255.255",
    "10.0.0.0",
    "10.1.2.3",
    "127.0.0.1",
    "169.254.169.254",
    "169.254.170.2",
    "169.254.0.23",
    "168.63.129.16",
    "192.0.0.192",
    "0.0.0.0",
    "240.0.0.1",
    "2606:4700::1",
    "::1",
    "fd00:ec2::254",
    "64:ff9b::a00:1",
    "2002:a00:1::",
    "64:ff9b::808:808",
    "2606:4700::5efe:a00:1",
    "100::1",
};

static const char *const names[] = {
    NULL, NULL, NULL, "example.com", "a.example.com", "b.a.example.com", "aexample.com", "b.org",
};

static struct rule parsed(const char *text)
{
    struct rule rule;
    assert_null(rule_parse(text, &rule));
    return rule;
}

/* What the request would be given, or "refused". `ceiling` is one or two rules. */
static const char *granted(const char *first, const char *second, const char *wanted)
{
    static char text[RANGE_TEXT_SIZE];
    struct rule ceiling[] = {parsed(first), parsed(second ? second : first)}, rule = parsed(wanted);
    if (!reach_confine(&(struct policy){ceiling, 2}, &rule))
        return "refused";
    if (rule.kind == parsed(wanted).kind)
        return "as asked";
    reach_format_range(&rule, text);
    return text;
}

TEST(what_lies_within_the_ceiling_is_granted)
{
    static const char *const cases[][4] = {
        {"public", NULL, "*.example.com:443", "as asked"},
        {"public", NULL, "8.0.0.0/8", "as asked"},
        {"*.example.com", NULL, "A.Example.COM.", "as asked"},
        {"*.example.com", NULL, "*.a.example.com", "as asked"},
        {"10.0.0.0/8", NULL, "10.1.0.0/16", "as asked"},
        {"a.org:1-100", "*.org:101-200", "a.org:50-150", "as asked"},
        {"169.254.169.254", NULL, "169.254.169.254:80", "as asked"},
        {"public", NULL, "8.8.8.8:53,80-81", "8.8.8.8/32:53-53,80-81"},
        {"fd00::/8", NULL, "[fd00::1]:1", "fd00::1/128:1-1"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(granted(cases[i][0], cases[i][1], cases[i][2]), cases[i][3]);
}

TEST(what_would_open_more_is_refused)
{
    static const char *const cases[][3] = {
        {"public", NULL, "127.0.0.1"},
        {"public", "0.0.0.0/0", "10.0.0.0/8"},
        {"public", "169.254.0.0/16", "169.254.169.254"},
        {"0.0.0.0/0", "::/0", "public"},
        {"0.0.0.0/0", NULL, "example.com"},
        {"::/0", NULL, "8.8.8.8"},
        {"*.example.com", NULL, "example.com"},
        {"example.com", NULL, "*.example.com"},
        {"*.example.com", NULL, "*.aexample.com"},
        {"10.0.0.0/9", NULL, "10.0.0.0/8"},
        {"a.org:443", NULL, "a.org"},
        {"a.org:1-100", "a.org:102-200", "a.org:50-150"},
        {"a.org:80", "b.org:443", "a.org:443"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(granted(cases[i][0], cases[i][1], cases[i][2]), "refused");
    struct rule rule = parsed("a.org");
    assert_false(reach_confine(&(struct policy){0}, &rule));
}

static struct address random_address(struct address near)
{
    if (random_below(2))
        near.bytes[15 - random_below(random_below(2) ? 1 : 4)] ^= 1 << random_below(8);
    return near;
}

static struct rule random_rule(const char *near)
{
    struct rule rule = parsed(random_below(4) ? near : hosts[random_below(COUNT(hosts))]);
    if (rule.kind == RULE_ADDRESS && random_below(4)) {
        rule.kind = RULE_RANGE;
        rule.range.bits = 128 - random_below(random_below(2) ? 3 : strchr(near, ':') ? 129 : 33);
        for (unsigned bit = rule.range.bits; bit < 128; bit++)
            rule.range.first.bytes[bit / 8] &= ~(0x80 >> bit % 8);
    }
    if (random_below(2)) {
        rule.ports[0].first = 1 + random_below(4);
        rule.ports[0].last = rule.ports[0].first + random_below(3);
    }
    return rule;
}

/* As the server passes it on: through its text. */
static bool grant(const struct policy *ceiling, struct rule *rule)
{
    char text[RANGE_TEXT_SIZE];
    if (!reach_confine(ceiling, rule))
        return false;
    if (rule->kind == RULE_RANGE) {
        reach_format_range(rule, text);
        *rule = parsed(text);
    }
    return true;
}

TEST(granted_rules_reach_nothing_that_the_ceiling_does_not)
{
    unsigned reached = 0;
    for (int round = 0; round < 8000; round++) {
        const char *near = addresses[random_below(COUNT(addresses))];
        struct rule outer[MOST_RULES], inner[MOST_RULES];
        struct policy ceiling = {outer, 1 + random_below(MOST_RULES)}, given = {inner, 0};
        for (size_t i = 0; i < ceiling.count; i++)
            outer[i] = random_rule(near);
        for (size_t i = 0; i < MOST_RULES; i++) {
            inner[given.count] = random_rule(near);
            given.count += grant(&ceiling, &inner[given.count]);
        }
        for (int probe = 0; probe < 30 && given.count; probe++) {
            struct destination to = {names[random_below(COUNT(names))],
                                     random_address(parsed(near).range.first), 1 + random_below(7),
                                     random_below(4) == 0};
            if (to.name && policy_allows_name(&given, to.name, to.port))
                assert_true(policy_allows_name(&ceiling, to.name, to.port));
            if (policy_decide(&given, &to) == ALLOWED && ++reached)
                assert_int_equal(policy_decide(&ceiling, &to), ALLOWED);
        }
    }
    assert_true(reached > 10000);
}

TEST(a_rule_is_within_itself)
{
    for (int round = 0; round < 2000; round++) {
        struct rule rule = random_rule(addresses[random_below(COUNT(addresses))]), wanted = rule;
        assert_true(reach_confine(&(struct policy){&rule, 1}, &wanted));
        assert_int_equal(wanted.kind, rule.kind);
    }
}
