/*
 * Any text as rules, and any destination against them. Case must not matter, more rules must never
 * allow less, and only a rule that is an address or a range may open what is not public.
 */
#include <ctype.h>

#include "input.h"
#include "policy.h"

#define TEXT_MAX 400
#define RULES    4

/* Bytes that are not ASCII stand for words, so that those need not be guessed. */
static void take_words(char text[TEXT_MAX])
{
    static const char *const words[] = {
        "public",
        "*.",
        "a.org",
        ":443",
        ",80-90",
        "/8",
        "/104",
        "[",
        "]",
        "::",
        "ffff:",
        "fd00:",
        "2002:",
        "64:ff9b::",
        "0x7f.",
        "10.0.0.0",
        "1.1.1.1",
        "0.0.0.0",
        "/0",
        "127.0.0.1",
        "169.254.169.254",
        "169.254.0.0/16",
    };
    *text = '\0';
    for (unsigned count = take_below(16); count > 0; count--) {
        const char letter[] = {(char)take_byte(), '\0'};
        text = stpcpy(text, letter[0] & 0x80 ? words[(letter[0] & 0x7f) % COUNT(words)] : letter);
    }
}

static bool take_rule(struct rule *rule)
{
    char text[TEXT_MAX];
    struct rule shouted;
    take_words(text);
    const char *fault = rule_parse(text, rule);
    for (char *at = text; *at; at++)
        *at = toupper(*at);
    assert(rule_parse(text, &shouted) == fault);
    assert(fault || (rule->kind == shouted.kind && strcmp(rule->name, shouted.name) == 0 &&
                     rule->range.bits == shouted.range.bits && rule->range.bits <= 128));
    return !fault;
}

static void check(const struct policy *policy, const struct destination *destination)
{
    bool allowed = policy_decide(policy, destination) == ALLOWED;
    assert(allowed || !policy->count ||
           policy_decide(&(struct policy){policy->rules, policy->count - 1}, destination) !=
               ALLOWED);

    unsigned bits;
    enum address_kind kind = address_classify(&destination->address, &bits);
    bool meant = kind == ADDRESS_PUBLIC && !destination->is_own;
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        bool literal =
            rule->kind == RULE_ADDRESS ||
            (rule->kind == RULE_RANGE && kind == ADDRESS_SPECIAL && rule->range.bits > 0);
        meant |= literal && range_holds(&rule->range, &destination->address);
    }
    assert(meant || !allowed);
    assert(!allowed || !destination->name ||
           policy_allows_name(policy, destination->name, destination->port));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_begin(data, size);
    struct rule rules[RULES];
    struct policy policy = {rules, 0};
    for (int i = 0; i < RULES; i++)
        policy.count += take_rule(&rules[policy.count]);

    char text[TEXT_MAX], name[HOST_NAME_SIZE];
    struct destination destination = {.port = take_rarely() ? take_u16() : 443,
                                      .is_own = take_rarely()};
    take_words(text);
    if (!address_parse(text, &destination.address))
        take_bytes(&destination.address, sizeof(destination.address));
    take_words(text);
    destination.name = name_normalize(text, name) ? name : NULL;
    check(&policy, &destination);

    struct address again;
    address_format(&destination.address, text);
    assert(address_parse(text, &again) && memcmp(&again, &destination.address, sizeof(again)) == 0);
    return 0;
}
