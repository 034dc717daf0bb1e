/* Reads rules. One that could be taken in two ways is refused, and never guessed at. */
#include "rule.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define LONGEST_RULE  512
#define LONGEST_LABEL 63
#define SPACE         " \t\r\n"
#define DIGITS        "0123456789"
#define NAME_LETTERS  "abcdefghijklmnopqrstuvwxyz-_" DIGITS

#define BAD_PORTS "its ports must be from 1 to 65535, as in :443, :80,443 or :8000-8100"

/* inet_aton() takes 2130706433, 0x7f.1 and 0177.1 all for 127.0.0.1. No top-level domain is so. */
static bool is_number(const char *label)
{
    bool hex = strncmp(label, "0x", 2) == 0;
    const char *digits = hex ? label + 2 : label;
    return strspn(digits, hex ? DIGITS "abcdef" : DIGITS) == strlen(digits);
}

bool name_normalize(const char *text, char name[HOST_NAME_SIZE])
{
    size_t length = strlen(text);
    length -= length > 0 && text[length - 1] == '.';
    if (length >= HOST_NAME_SIZE)
        return false;
    for (size_t i = 0; i < length; i++)
        name[i] = text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i];
    name[length] = '\0';

    for (const char *label = name;; label += length + 1) {
        length = strspn(label, NAME_LETTERS);
        if (length == 0 || length > LONGEST_LABEL || (label[length] && label[length] != '.'))
            return false;
        if (!label[length])
            return !is_number(label);
    }
}

/* Moves `text` past the number, and any space round it. Returns -1 if it is none, or too large. */
static long take_number(const char **text, long largest)
{
    *text += strspn(*text, SPACE);
    long number = strspn(*text, DIGITS) ? 0 : -1;
    for (; **text >= '0' && **text <= '9' && number <= largest; ++*text)
        number = number * 10 + (**text - '0');
    *text += strspn(*text, SPACE);
    return number <= largest ? number : -1;
}

static const char *parse_ports(const char *text, struct rule *rule)
{
    for (rule->port_range_count = 0; rule->port_range_count < MAX_PORT_RANGES;) {
        long first = take_number(&text, UINT16_MAX), last = first;
        if (*text == '-') {
            text++;
            last = take_number(&text, UINT16_MAX);
        }
        if (first < 1 || last < first || (*text && *text != ','))
            return BAD_PORTS;
        rule->ports[rule->port_range_count++] = (struct port_range){first, last};
        if (!*text++)
            return NULL;
    }
    return "it has more than 16 ports or ranges of them; split it in two";
}

/* Cuts `text` before its ports, and returns them or NULL. A bare IPv6 address keeps its colons. */
static char *cut_ports(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || strpbrk(colon, "]/"))
        return NULL;
    if (colon != strchr(text, ':') && !strpbrk(text, "]/"))
        return NULL;
    *colon = '\0';
    return colon + 1;
}

/* Both [fd00::]/8 and [fd00::/8] are in use. */
static void remove_brackets(char *text)
{
    char *close = strchr(text, ']');
    if (text[0] != '[' || !close || (close[1] && close[1] != '/'))
        return;
    memmove(close, close + 1, strlen(close));
    memmove(text, text + 1, strlen(text));
}

static const char *parse_range(char *text, char *slash, struct range *range)
{
    *slash = '\0';
    const char *rest = slash + 1;
    if (!address_parse(text, &range->first))
        return "a range must start with an address, as in 10.0.0.0/8; a name can have no path";
    unsigned offset = strchr(text, ':') ? 0 : IPV4_OFFSET_BITS;
    long bits = take_number(&rest, 128 - offset);
    if (bits < 0 || *rest)
        return "the length of its prefix must be up to 32 for IPv4, or 128 for IPv6";
    range->bits = offset + bits;
    for (unsigned bit = range->bits; bit < 128; bit++) {
        if (range->first.bytes[bit / 8] & 0x80 >> bit % 8)
            return "its address has bits set beyond the prefix; give the range's first address";
    }
    return NULL;
}

static const char *parse_destination(char *text, struct rule *rule)
{
    remove_brackets(text);
    char *slash = strchr(text, '/');
    if (slash) {
        rule->kind = RULE_RANGE;
        return parse_range(text, slash, &rule->range);
    }
    if (address_parse(text, &rule->range.first)) {
        rule->kind = RULE_ADDRESS;
        rule->range.bits = 128;
        return NULL;
    }
    if (strcasecmp(text, "public") == 0) {
        rule->kind = RULE_PUBLIC;
        return NULL;
    }

    rule->kind = strncmp(text, "*.", 2) == 0 ? RULE_SUFFIX : RULE_NAME;
    if (name_normalize(rule->kind == RULE_SUFFIX ? text + 2 : text, rule->name))
        return NULL;
    if (strchr(text + (rule->kind == RULE_SUFFIX), '*'))
        return "a wildcard must be *.SUFFIX; for every public address, write public";
    return "it must be an ASCII name, *.SUFFIX, an address such as 192.0.2.1, a range, or public";
}

const char *rule_parse(const char *given, struct rule *rule)
{
    *rule = (struct rule){.port_range_count = 1, .ports = {{1, UINT16_MAX}}};
    given += strspn(given, SPACE);
    size_t length = strlen(given);
    while (length > 0 && strchr(SPACE, given[length - 1]))
        length--;
    if (length == 0 || length > LONGEST_RULE)
        return length ? "it is over 512 characters long" : "it is empty";
    if (strstr(given, "://"))
        return "it is a URL; give only the host, and perhaps a port";

    char text[LONGEST_RULE + 1];
    snprintf(text, sizeof(text), "%.*s", (int)length, given);
    const char *ports = cut_ports(text);
    const char *fault = parse_destination(text, rule);
    return fault || !ports ? fault : parse_ports(ports, rule);
}

bool rule_has_port(const struct rule *rule, uint16_t port)
{
    for (size_t i = 0; i < rule->port_range_count; i++) {
        if (port >= rule->ports[i].first && port <= rule->ports[i].last)
            return true;
    }
    return false;
}

bool rule_has_name(const struct rule *rule, const char *name)
{
    if (rule->kind != RULE_SUFFIX)
        return rule->kind == RULE_PUBLIC || (rule->kind == RULE_NAME && !strcmp(name, rule->name));
    size_t length = strlen(name), suffix = strlen(rule->name);
    return length > suffix && name[length - suffix - 1] == '.' &&
           strcmp(name + length - suffix, rule->name) == 0;
}
