/* The snapshot's header and layout. */
#include "unit.h"

#include "sample_snapshot.h"
#include "vmm/monitor/failure.h"

static struct snapshot_header header;

static int read_back(uint64_t file_size)
{
    struct snapshot_header found;
    int file = file_holding(&header, sizeof(header));
    assert_int_equal(ftruncate(file, file_size), 0);
    int error = snapshot_read_header(file, SAMPLE_SHAPE, true, &found);
    close(file);
    if (!error)
        assert_memory_equal(&found, &header, sizeof(header));
    return error;
}

/* Reads the sample with one field changed. */
#define READ_WITH(field, value)                                                                    \
    (header = sample_snapshot(), header.field = (value), read_back(sample_snapshot_size()))

/* Saved snapshots have this layout. If this fails, the format needs a new version. */
TEST(version_1_keeps_its_layout)
{
    assert_int_equal(offsetof(struct snapshot_header, working_set), 16);
    assert_int_equal(offsetof(struct snapshot_header, shape), 16416);
    assert_int_equal(offsetof(struct snapshot_header, devices), 16448);
    assert_int_equal(offsetof(struct snapshot_header, vm), 16904);
    assert_int_equal(sizeof(struct virtq_state), 40);
    assert_int_equal(sizeof(struct extents), 8200);
#if defined(__x86_64__)
    assert_int_equal(snapshot_vcpu_offset(0), 26712);
    assert_int_equal(snapshot_vcpu_offset(1) - snapshot_vcpu_offset(0), 11816);
    assert_int_equal(snapshot_pages_offset(1), 10 * GUEST_PAGE_SIZE);
#elif defined(__aarch64__)
    assert_int_equal(snapshot_vcpu_offset(0), 40080);
    assert_int_equal(snapshot_vcpu_offset(1) - snapshot_vcpu_offset(0), 18512);
    assert_int_equal(snapshot_pages_offset(1), 64 << 10);
#endif
}

TEST(the_file_must_hold_every_page_and_may_hold_more)
{
    header = sample_snapshot();
    assert_int_equal(read_back(sample_snapshot_size()), 0);
    assert_int_equal(read_back(sample_snapshot_size() + 100), 0);
    const uint64_t cuts[] = {0, sizeof(header) - 1, sizeof(header), sample_snapshot_size() - 1};
    for (size_t i = 0; i < COUNT(cuts); i++) {
        assert_int_equal(read_back(cuts[i]), -EBADMSG);
        assert_says(failure_message(), "truncated");
    }
}

TEST(another_format_is_named)
{
    assert_int_equal(READ_WITH(magic[7], 'm'), -EBADMSG);
    assert_says(failure_message(), "not one of mayfly's");
    assert_int_equal(READ_WITH(version, 0), -EBADMSG);
    assert_says(failure_message(), "not one of mayfly's");
    assert_int_equal(READ_WITH(version, SNAPSHOT_VERSION + 1), -EBADMSG);
    assert_says(failure_message(), "newer");
}

TEST(another_machines_snapshot_is_refused)
{
    assert_int_equal(READ_WITH(processor, EM_RISCV), -EBADMSG);
    assert_int_equal(READ_WITH(shape.memory_bytes, 1u << 30), -EBADMSG);
    assert_int_equal(READ_WITH(shape.cpus, 1), -EBADMSG);
    assert_int_equal(READ_WITH(shape.devices, UINT32_MAX), -EBADMSG);
    assert_int_equal(READ_WITH(whole, false), -EBADMSG);
    assert_says(failure_message(), "different machine");
}

TEST(the_working_set_must_lie_in_ram_too)
{
    assert_int_equal(READ_WITH(working_set.written.count, 1), -EBADMSG);
    assert_int_equal(READ_WITH(working_set.written.count, UINT32_MAX), -EBADMSG);
    assert_int_equal(READ_WITH(working_set.touched.count, 1), -EBADMSG);
    assert_int_equal(READ_WITH(working_set.touched.count, UINT32_MAX), -EBADMSG);
}

TEST(pages_outside_ram_are_refused)
{
    assert_int_equal(READ_WITH(extents.count, UINT32_MAX), -EBADMSG);
    assert_int_equal(READ_WITH(extents.runs[1].pages, 3), -EBADMSG);
    assert_says(failure_message(), "outside the guest's memory");
}
