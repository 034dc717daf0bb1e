/* Loading a kernel and an initramfs, whole and damaged. */
#include "unit.h"

#include "driver.h"
#include "sample_kernel.h"
#include "vmm/monitor/failure.h"
#include "vmm/monitor/loader.h"

static uint64_t entry, end, address, size;

static int load(const struct kernel *kernel, size_t file_size)
{
    ram_reset();
    int file = file_holding(kernel, file_size);
    int error = load_kernel(&ram, file, &entry, &end);
    close(file);
    return error;
}

static int load_archive(size_t file_size, uint64_t floor)
{
    static uint8_t contents[REGION_SIZE + 1];
    ram_reset();
    pattern_fill(contents, file_size, 0);
    int file = file_holding(contents, file_size);
    int error = load_initramfs(&ram, file, floor, &address, &size);
    close(file);
    return error;
}

/* Loads the sample with one field changed. */
#define LOAD_WITH(field, value)                                                                    \
    (kernel = sample_kernel(), kernel.field = (value), load(&kernel, sizeof(kernel)))

static struct kernel kernel;

TEST(segments_go_to_their_physical_addresses)
{
    kernel = sample_kernel();
    assert_int_equal(load(&kernel, sizeof(kernel)), 0);
    assert_true(entry == TEXT_ADDRESS + 8 && end == KERNEL_END);
    assert_true(pattern_matches(ram_at(TEXT_ADDRESS), 64, 0));
    assert_true(pattern_matches(ram_at(BSS_ADDRESS), 64, 64));
    assert_true(ram_changes_are_marked());
    assert_false(ram_is_marked(KERNEL_END - 1));
}

TEST(a_kernel_cut_anywhere_is_called_truncated)
{
    kernel = sample_kernel();
    for (size_t cut = 0; cut < sizeof(kernel); cut++) {
        assert_int_equal(load(&kernel, cut), -EBADMSG);
        assert_says(failure_message(), "the kernel is truncated");
    }
}

TEST(a_file_of_another_kind_is_refused)
{
    assert_int_equal(LOAD_WITH(header.e_ident[EI_MAG1], 'M'), -EBADMSG);
    assert_int_equal(LOAD_WITH(header.e_ident[EI_CLASS], ELFCLASS32), -EBADMSG);
    assert_int_equal(LOAD_WITH(header.e_phentsize, sizeof(Elf32_Phdr)), -EBADMSG);
    assert_int_equal(LOAD_WITH(header.e_phnum, 17), -EBADMSG);
    assert_int_equal(LOAD_WITH(header.e_machine, EM_RISCV), -EBADMSG);
    assert_says(failure_message(), "not an uncompressed ELF file for this processor");
}

TEST(offsets_and_sizes_are_not_believed)
{
    assert_int_equal(LOAD_WITH(header.e_phoff, UINT64_MAX), -EBADMSG);
    assert_int_equal(LOAD_WITH(segments[0].p_offset, INT64_MAX), -EBADMSG);
    assert_int_equal(LOAD_WITH(segments[2].p_filesz, 65), -EBADMSG);
    assert_int_equal(LOAD_WITH(segments[0].p_memsz, UINT64_MAX), -ENOMEM);
    assert_int_equal(LOAD_WITH(segments[0].p_paddr, -64), -ENOMEM);
    assert_int_equal(LOAD_WITH(segments[0].p_paddr, REGION_SIZE - 64), -ENOMEM);
    assert_says(failure_message(), "too little memory");
}

TEST(the_entry_point_must_be_in_what_was_loaded)
{
    static const uint64_t outside[] = {0, TEXT_ADDRESS - 1, TEXT_ADDRESS + 64, KERNEL_END - 1,
                                       KERNEL_END};
    for (size_t i = 0; i < COUNT(outside); i++) {
        assert_int_equal(LOAD_WITH(header.e_entry, outside[i]), -EBADMSG);
        assert_says(failure_message(), "entry point");
    }
    assert_int_equal(LOAD_WITH(header.e_phnum, 0), -EBADMSG);
}

TEST(the_initramfs_goes_to_the_top_of_low_ram)
{
    assert_int_equal(load_archive(5000, KERNEL_END), 0);
    assert_true(address == REGION_SIZE - 2 * GUEST_PAGE_SIZE && size == 5000);
    assert_true(pattern_matches(ram_at(address), size, 0) && ram_changes_are_marked());
}

TEST(the_initramfs_may_not_reach_down_into_the_kernel)
{
    assert_int_equal(load_archive(REGION_SIZE - KERNEL_END, KERNEL_END), 0);
    assert_int_equal(load_archive(REGION_SIZE - KERNEL_END + 1, KERNEL_END), -ENOMEM);
    assert_int_equal(load_archive(REGION_SIZE + 1, 0), -ENOMEM);
}

TEST(an_empty_initramfs_is_not_blamed_on_memory)
{
    assert_int_equal(load_archive(0, KERNEL_END), -EBADMSG);
    assert_says(failure_message(), "the initramfs is empty");
}
