/* Answers questions for addresses (RFC 1035, section 4), and has no records of any other type. */
#include "dns.h"

#include <string.h>

#include "wire.h"

#define HEADER_SIZE 12
#define TYPE_A      1
#define CLASS_IN    1

/* Names are forgotten oldest first, but an address is not used again until long after. */
#define NAMES_KEPT 4096u
#define ADDRESSES  (15 * NAMES_KEPT)
#define FIRST_HOST 0x0101u

enum {
    IS_ANSWER = 0x80, /* these three are in the header's third byte */
    OPERATION = 0x78,
    WANTS_RECURSION = 0x01,
    HAS_RECURSION = 0x80, /* and the rest in its fourth */
    MALFORMED = 1,
    NO_SUCH_NAME = 3,
};

static struct {
    char name[HOST_NAME_SIZE];
    unsigned host;
} known[NAMES_KEPT];
static unsigned named;

/* The last two bytes of its address. */
static unsigned host_for(const char *name)
{
    for (unsigned i = 0; i < named && i < NAMES_KEPT; i++) {
        if (strcmp(known[i].name, name) == 0)
            return known[i].host;
    }
    unsigned slot = named % NAMES_KEPT;
    memcpy(known[slot].name, name, strlen(name) + 1);
    return known[slot].host = FIRST_HOST + named++ % ADDRESSES;
}

const char *dns_name_of(const struct address *address)
{
    const uint8_t *four = address->bytes + 12;
    unsigned host = four[2] << 8 | four[3], slot = (host - FIRST_HOST) % NAMES_KEPT;
    bool ours = address_is_ipv4(address) && four[0] == 198 && four[1] == 18 && host >= FIRST_HOST;
    return ours && known[slot].host == host ? known[slot].name : NULL;
}

/* A label with a dot or a NUL in it would read as another name, and so is spoilt. */
static void read_name(struct wire_reader *reader, char text[DNS_PACKET_MAX])
{
    const uint8_t *length, *label;
    while ((length = wire_get_bytes(reader, 1)) && *length &&
           (label = wire_get_bytes(reader, *length))) {
        for (int i = 0; i < *length; i++)
            *text++ = label[i] && label[i] != '.' ? label[i] : '?';
        *text++ = '.';
    }
    *text = '\0';
}

static size_t finish(uint8_t *packet, uint8_t code, uint8_t questions, uint8_t answers, size_t size)
{
    const uint8_t header[] = {
        IS_ANSWER | (packet[2] & WANTS_RECURSION), HAS_RECURSION | code, 0, questions, 0, answers,
    };
    memset(packet + 2, 0, HEADER_SIZE - 2);
    memcpy(packet + 2, header, sizeof(header));
    return size;
}

size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], size_t size)
{
    if (size < HEADER_SIZE || (packet[2] & IS_ANSWER))
        return 0;
    char text[DNS_PACKET_MAX], name[HOST_NAME_SIZE];
    struct wire_reader reader = {packet + HEADER_SIZE, size - HEADER_SIZE, false};
    read_name(&reader, text);
    const uint8_t *kind = wire_get_bytes(&reader, 4);
    if (!kind || (packet[2] & OPERATION) || packet[4] != 0 || packet[5] != 1)
        return finish(packet, MALFORMED, 0, 0, HEADER_SIZE);

    size -= reader.size;
    if (!name_normalize(text, name))
        return finish(packet, NO_SUCH_NAME, 1, 0, size);
    if (memcmp(kind, (uint8_t[]){0, TYPE_A, 0, CLASS_IN}, 4) != 0)
        return finish(packet, 0, 1, 0, size);

    /* The question's own name, good for a minute. A name that is normal leaves room for this. */
    unsigned host = host_for(name);
    const uint8_t record[] = {
        0xc0, HEADER_SIZE, 0, TYPE_A, 0, CLASS_IN, 0, 0, 0, 60, 0, 4, 198, 18, host >> 8, host,
    };
    memcpy(packet + size, record, sizeof(record));
    return finish(packet, 0, 1, 1, size + sizeof(record));
}
