/* Which destinations the rules open. Nothing here makes a socket. */
#include "policy.h"
#include "unit.h"

#define WIDE "public 0.0.0.0/0 ::/0 2000::/3 8.0.0.0/5 f000::/4 name.example *.example"

static const char *const public_addresses[] = {
    "1.1.1.1",         "9.255.255.255",   "11.0.0.0",        "100.63.255.255", "100.128.0.0",
    "126.255.255.255", "128.0.0.0",       "169.253.255.255", "172.15.255.255", "172.32.0.0",
    "192.167.0.1",     "223.255.255.255", "::ffff:8.8.8.8",  "2606:4700::1",   "64:ff9b::808:808",
};

static const char *const special_ipv4[] = {
    "0.0.0.0",         "0.1.2.3",         "10.0.0.0",    "10.255.255.255", "100.64.0.0",
    "100.127.255.255", "127.0.0.1",       "127.255.0.1", "169.254.0.1",    "172.16.0.0",
    "172.31.255.255",  "192.0.0.1",       "192.0.2.1",   "192.168.1.1",    "198.18.0.1",
    "198.19.255.255",  "198.51.100.1",    "203.0.113.1", "224.0.0.1",      "239.255.255.250",
    "240.0.0.1",       "255.255.255.255",
};

static const char *const special_ipv6[] = {
    "::",      "::1",       "100::1",  "2001::1", "2001:db8::1",        "2002:808:808::1",
    "3fff::1", "fc00::1",   "fdff::1", "fe80::1", "64:ff9b:1::808:808", "fec0::1",
    "ff02::1", "::808:808",
};

static const char *const metadata_ipv4[] = {
    "169.254.169.254", "169.254.170.2", "168.63.129.16", "100.100.100.200", "192.0.0.192",
};

static struct address address_of(const char *text)
{
    struct address address;
    assert_true(address_parse(text, &address));
    return address;
}

/* `rules` are separated by spaces. */
static enum decision decide_on(const char *rules, struct destination destination)
{
    static struct rule each[16];
    struct policy policy = {each, 0};
    char copy[300], *rest = copy;
    snprintf(copy, sizeof(copy), "%s", rules);
    for (const char *text; (text = strsep(&rest, " ")) && *text;)
        assert_null(rule_parse(text, &each[policy.count++]));
    return policy_decide(&policy, &destination);
}

static enum decision decide(const char *rules, const char *name, const char *address)
{
    return decide_on(rules, (struct destination){name, address_of(address), 443, false});
}

/* Every way in which an IPv6 address can stand for an IPv4 one. */
static size_t disguise(struct address ipv4, struct address disguises[8])
{
    static const char *const prefixes[] = {
        "::ffff:0:0", "64:ff9b::", "64:ff9b:1::", "::ffff:0:0:0", "2606:4700::200:5efe:0:0", "::",
    };
    size_t count = 0;
    for (; count < COUNT(prefixes); count++) {
        disguises[count] = address_of(prefixes[count]);
        memcpy(disguises[count].bytes + 12, ipv4.bytes + 12, 4);
    }
    disguises[count] = address_of("2002::1");
    memcpy(disguises[count++].bytes + 2, ipv4.bytes + 12, 4);
    disguises[count] = address_of("2001:0:808:808::");
    for (int i = 12; i < 16; i++)
        disguises[count].bytes[i] = ~ipv4.bytes[i];
    return count + 1;
}

static void assert_closed_in_every_guise(const char *rules, struct address ipv4, enum decision why)
{
    struct address disguises[8];
    for (size_t i = disguise(ipv4, disguises); i-- > 0;) {
        struct destination destination = {NULL, disguises[i], 443, false};
        assert_int_equal(decide_on(rules, destination), why);
        destination.name = "name.example";
        assert_int_equal(decide_on(rules, destination), why);
    }
}

TEST(with_no_rules_nothing_is_allowed)
{
    assert_int_equal(decide("", NULL, "1.1.1.1"), REFUSED_NO_RULE);
    assert_int_equal(decide("", "name.example", "1.1.1.1"), REFUSED_NO_RULE);
}

TEST(public_addresses_need_a_rule)
{
    for (size_t i = 0; i < COUNT(public_addresses); i++) {
        const char *address = public_addresses[i];
        assert_int_equal(decide("public", NULL, address), ALLOWED);
        assert_int_equal(decide("public", "any.name", address), ALLOWED);
        assert_int_equal(decide("name.example", "name.example", address), ALLOWED);
        assert_int_equal(decide(address, NULL, address), ALLOWED);
        assert_int_equal(decide("name.example", NULL, address), REFUSED_NO_RULE);
        assert_int_equal(decide(address, "other.name", address), REFUSED_NO_RULE);
        assert_int_equal(decide("public:80", NULL, address), REFUSED_NO_RULE);
    }
}

TEST(a_range_is_of_one_family)
{
    assert_int_equal(decide("0.0.0.0/0", NULL, "1.1.1.1"), ALLOWED);
    assert_int_equal(decide("::/0", NULL, "2606:4700::1"), ALLOWED);
    assert_int_equal(decide("::/0", NULL, "1.1.1.1"), REFUSED_NO_RULE);
    assert_int_equal(decide("0.0.0.0/0", NULL, "2606:4700::1"), REFUSED_NO_RULE);
    assert_int_equal(decide("1.1.1.0/25", NULL, "1.1.1.128"), REFUSED_NO_RULE);
}

TEST(no_name_or_wide_range_opens_a_special_address)
{
    for (size_t i = 0; i < COUNT(special_ipv4); i++)
        assert_closed_in_every_guise(WIDE, address_of(special_ipv4[i]), REFUSED_SPECIAL);
    for (size_t i = 0; i < COUNT(special_ipv6); i++) {
        assert_int_equal(decide(WIDE, NULL, special_ipv6[i]), REFUSED_SPECIAL);
        assert_int_equal(decide(WIDE, "name.example", special_ipv6[i]), REFUSED_SPECIAL);
    }
}

TEST(a_literal_rule_opens_a_special_address)
{
    for (size_t i = 0; i < COUNT(special_ipv4); i++)
        assert_int_equal(decide(special_ipv4[i], NULL, special_ipv4[i]), ALLOWED);
    for (size_t i = 0; i < COUNT(special_ipv6); i++)
        assert_int_equal(decide(special_ipv6[i], NULL, special_ipv6[i]), ALLOWED);
    assert_int_equal(decide("10.0.0.0/8", NULL, "10.9.8.7"), ALLOWED);
    assert_int_equal(decide("fd00::/8", NULL, "fd12::1"), ALLOWED);
    assert_int_equal(decide("10.0.0.0/7", NULL, "10.9.8.7"), REFUSED_SPECIAL);
    assert_int_equal(decide("10.0.0.0/16", NULL, "10.9.8.7"), REFUSED_SPECIAL);
    assert_int_equal(decide("10.0.0.0/8:80", NULL, "10.9.8.7"), REFUSED_SPECIAL);
}

TEST(a_private_name_needs_both_its_rules)
{
    assert_int_equal(decide("db.corp 10.0.0.0/8", "db.corp", "10.0.0.5"), ALLOWED);
    assert_int_equal(decide("10.0.0.0/8", "db.corp", "10.0.0.5"), REFUSED_NO_RULE);
    assert_int_equal(decide("db.corp:80 10.0.0.0/8", "db.corp", "10.0.0.5"), REFUSED_NO_RULE);
    assert_int_equal(decide("db.corp 10.0.0.0/8:80", "db.corp", "10.0.0.5"), REFUSED_SPECIAL);
}

TEST(only_its_own_address_opens_a_metadata_service)
{
    for (size_t i = 0; i < COUNT(metadata_ipv4); i++) {
        char rules[200];
        snprintf(rules, sizeof(rules), WIDE " 169.254.0.0/16 100.64.0.0/10 2002::/16 %s/32",
                 metadata_ipv4[i]);
        assert_closed_in_every_guise(rules, address_of(metadata_ipv4[i]), REFUSED_METADATA);
        assert_int_equal(decide(metadata_ipv4[i], NULL, metadata_ipv4[i]), ALLOWED);
    }
    assert_int_equal(decide(WIDE " fd00::/8", "name.example", "fd00:ec2::254"), REFUSED_METADATA);
    assert_int_equal(decide("fd20:ce::254/128", NULL, "fd20:ce::254"), REFUSED_METADATA);
}

TEST(the_hosts_own_address_is_not_public)
{
    struct destination own = {"name.example", address_of("11.0.0.1"), 443, true};
    assert_int_equal(decide_on(WIDE " 11.0.0.0/24", own), REFUSED_OWN);
    assert_int_equal(decide_on(WIDE " 11.0.0.1", own), ALLOWED);
    own = (struct destination){NULL, address_of("127.0.0.1"), 443, true};
    assert_int_equal(decide_on("127.0.0.0/8", own), ALLOWED);
}

/* The same blocks again, as arithmetic. */
static bool is_public_ipv4(uint32_t a)
{
    return !(a >> 24 == 0 || a >> 24 == 10 || a >> 24 == 127 || a >> 22 == 0x191 ||
             a >> 16 == 0xa9fe || a >> 20 == 0xac1 || a >> 16 == 0xc0a8 || a >> 17 == 0x6309 ||
             a >> 8 == 0xc00000 || a >> 8 == 0xc00002 || a >> 8 == 0xc05863 || a >> 8 == 0xc63364 ||
             a >> 8 == 0xcb0071 || a >> 29 == 7 || a == 0xa83f8110);
}

TEST(any_ipv4_address_agrees_with_the_model_and_no_guise_loosens_it)
{
    for (int i = 0; i < 4000; i++) {
        struct address near = address_of(special_ipv4[random_below(COUNT(special_ipv4))]);
        uint32_t number;
        memcpy(&number, near.bytes + 12, 4);
        number = be32toh(number) ^ (uint32_t)random_u64() >> random_below(32);
        struct address address = address_from_ipv4(&(uint32_t){htobe32(number)}), disguises[8];

        bool open = decide_on("public", (struct destination){NULL, address, 1, false}) == ALLOWED;
        assert_int_equal(open, is_public_ipv4(number));
        for (size_t j = disguise(address, disguises); !open && j-- > 0;)
            assert_int_not_equal(
                decide_on("public", (struct destination){NULL, disguises[j], 1, false}), ALLOWED);
    }
}
