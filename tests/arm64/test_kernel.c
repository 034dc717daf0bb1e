/* Loading an arm64 kernel Image, whole and damaged. It runs on any processor. */
#include "../unit/unit.h"

#include "sample_image.h"
#include "vmm/monitor/failure.h"
#include "vmm/monitor/loader.h"

static struct image image;
static uint64_t entry, end;

static int load(size_t file_size)
{
    struct guest_memory memory = ram_at_image_base();
    int file = file_holding(&image, file_size);
    int error = load_kernel(&memory, file, &entry, &end);
    close(file);
    return error;
}

/* Loads the sample with one field changed. */
#define LOAD_WITH(field, value) (image = sample_image(), image.field = (value), load(sizeof(image)))

TEST(it_goes_to_its_offset_and_keeps_room_for_its_zeros)
{
    image = sample_image();
    assert_int_equal(load(sizeof(image)), 0);
    assert_true(entry == IMAGE_BASE + TEXT_OFFSET && end == entry + IMAGE_SIZE);
    assert_memory_equal(ram_at(TEXT_OFFSET), &image, sizeof(image));
    assert_true(ram_changes_are_marked());
    assert_false(ram_is_marked(TEXT_OFFSET + IMAGE_SIZE - 1));
}

TEST(one_cut_anywhere_is_called_truncated)
{
    image = sample_image();
    for (size_t cut = 0; cut < sizeof(image); cut++) {
        assert_int_equal(load(cut), -EBADMSG);
        assert_says(failure_message(), "the kernel is truncated");
    }
}

TEST(anothers_kernel_need_not_give_its_length_and_may_outgrow_its_header)
{
    assert_int_equal(LOAD_WITH(file_size, 0), 0);
    assert_int_equal(LOAD_WITH(image_size, 64), 0);
    assert_int_equal(end, entry + sizeof(image));
}

TEST(a_file_of_another_kind_is_refused)
{
    assert_int_equal(LOAD_WITH(flags, 1), -EBADMSG);
    assert_int_equal(LOAD_WITH(magic[3], 0), -EBADMSG);
    assert_says(failure_message(), "not an uncompressed Image for this processor");
}

TEST(offsets_and_sizes_are_not_believed)
{
    assert_int_equal(LOAD_WITH(text_offset, -(uint64_t)IMAGE_BASE), -EBADMSG);
    assert_int_equal(LOAD_WITH(image_size, REGION_SIZE - TEXT_OFFSET), 0);
    assert_int_equal(LOAD_WITH(image_size, REGION_SIZE - TEXT_OFFSET + 1), -ENOMEM);
    assert_int_equal(LOAD_WITH(image_size, UINT64_MAX), -ENOMEM);
    assert_says(failure_message(), "too little memory");
}
