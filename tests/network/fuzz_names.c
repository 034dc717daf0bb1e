/* Any bytes as a DNS query, as /etc/hosts, and as a port to publish. */
#include "guest-init/dns.h"
#include "input.h"
#include "tools/common/values.h"
#include "tools/egress/hosts.h"

static void as_query(const uint8_t *data, size_t size, bool with_header)
{
    uint8_t *packet = calloc(1, DNS_PACKET_MAX);
    size_t start = with_header ? 12 : 0;
    size = size < DNS_PACKET_MAX - start ? size : DNS_PACKET_MAX - start;
    packet[5] = 1;
    memcpy(packet + start, data, size);

    size = dns_answer(packet, start + size);
    assert(size <= DNS_PACKET_MAX && (size == 0 || packet[2] & 0x80));
    if (size > 0 && packet[7]) {
        char again[HOST_NAME_SIZE];
        struct address address = address_from_ipv4(packet + size - 4);
        const char *name = dns_name_of(&address);
        assert(name && name_normalize(name, again) && strcmp(name, again) == 0);
    }
    free(packet);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    as_query(data, size, false);
    as_query(data, size, true);

    char *text = strndup((const char *)data, size);
    struct addresses found = {0};
    hosts_find(text, "a", &found);
    assert(found.count <= MAX_ADDRESSES && (found.count == 0 || strpbrk(text, "aA")));

    struct publication publication;
    if (!parse_publication(text, &publication))
        assert(publication.guest_port > 0 && strstr(text, publication.host_address));
    free(text);
    return 0;
}
