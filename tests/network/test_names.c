/* The guest's DNS, the host's /etc/hosts, and the log as the library reads it. */
#include "guest-init/dns.h"
#include "tools/egress/hosts.h"
#include "unit.h"
#include "vmm/lib/connections.h"

enum {
    A = 1,
    AAAA = 28
};

struct answer {
    int code, records;
    struct address address;
};

/* In `name`, a '|' stands for a dot that is inside a label. */
static struct answer ask(const char *name, uint8_t type)
{
    uint8_t packet[DNS_PACKET_MAX] = {0x12, 0x34, 1, 0, 0, 1}, *end = packet + 12;
    for (const char *label = name; *label;) {
        size_t length = *end++ = strcspn(label, ".");
        for (size_t i = 0; i < length; i++)
            *end++ = label[i] == '|' ? '.' : label[i];
        label += length + (label[length] == '.');
    }
    end = mempcpy(end, (uint8_t[]){0, 0, type, 0, 1}, 5);
    size_t size = dns_answer(packet, end - packet);
    assert_memory_equal(packet, "\x12\x34\x81", 3);
    assert_int_equal(size, end - packet + 16 * packet[7]);
    return (struct answer){packet[3] & 0xf, packet[7], address_from_ipv4(packet + size - 4)};
}

TEST(a_name_gets_an_address_that_stands_for_it)
{
    struct answer first = ask("PyPI.org", A), again = ask("pypi.org", A), other = ask("b.org", A);
    assert_true(first.code == 0 && first.records == 1);
    assert_memory_equal(&first, &again, sizeof(first));
    assert_string_equal(dns_name_of(&first.address), "pypi.org");
    assert_string_equal(dns_name_of(&other.address), "b.org");
    other.address.bytes[15]++;
    assert_null(dns_name_of(&other.address));
}

TEST(other_questions_get_no_record)
{
    assert_true(ask("pypi.org", AAAA).code == 0 && ask("pypi.org", AAAA).records == 0);
    assert_int_equal(ask("pypi|org", A).code, 3);
    assert_int_equal(ask("127.1", A).code, 3);
    assert_int_equal(ask("", A).code, 3);
}

TEST(a_forgotten_address_stands_for_no_other_name)
{
    struct answer old = ask("old.example", A);
    for (int i = 0; i < 4096; i++) {
        char name[32];
        snprintf(name, sizeof(name), "n%d.example", i);
        struct answer each = ask(name, A);
        assert_string_equal(dns_name_of(&each.address), name);
    }
    assert_null(dns_name_of(&old.address));
}

TEST(a_hosts_file_may_be_as_editors_leave_it)
{
    const char *text = "\xef\xbb\xbf"
                       "11.0.0.1\tother Db.Corp.\r\n"
                       "# 11.0.0.2 db.corp\n\n"
                       "11.0.0.3 db.corp.other # db.corp\n"
                       "db.corp 11.0.0.4\n"
                       "  2606::5 db.corp#end";
    struct addresses found = {0};
    hosts_find(text, "db.corp", &found);
    char first[ADDRESS_TEXT_MAX], second[ADDRESS_TEXT_MAX];
    address_format(&found.each[0], first);
    address_format(&found.each[1], second);
    assert_int_equal(found.count, 2);
    assert_string_equal(first, "11.0.0.1");
    assert_string_equal(second, "2606::5");
}

TEST(a_log_full_of_lies_gives_bounded_printable_records)
{
    static struct egress_log log;
    for (int round = 0; round < 20; round++) {
        random_fill(&log, sizeof(log));
        struct mayfly_result result = {0};
        connections_collect(&log, round % 2 ? log.count - 3 : 0, &result);
        size_t count = 0;
        for (const struct mayfly_connection *each = result.connections; each; each = each->next) {
            assert_null(strpbrk(each->destination, "\n\x1b"));
            assert_true(strlen(each->verdict) > 0 && each->bytes_sent < UINT64_C(1) << 53);
            count++;
        }
        assert_int_equal(count, round % 2 ? 3 : LOG_CAPACITY);
        assert_int_equal(result.connections_dropped > 0, round % 2 == 0);
        free((void *)result.connections);
    }
}
