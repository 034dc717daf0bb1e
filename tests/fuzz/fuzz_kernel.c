/* A damaged kernel, and an initramfs of any size. What loads must lie in RAM, and not overlap. */
#include "../unit/sample_kernel.h"
#include "input.h"
#include "vmm/monitor/failure.h"
#include "vmm/monitor/loader.h"

static void load_archive(uint64_t floor, off_t file_size)
{
    int file = file_holding("archive", 7);
    assert(ftruncate(file, file_size) == 0);
    uint64_t address, size;
    if (load_initramfs(&ram, file, floor, &address, &size) == 0) {
        assert(size == (uint64_t)file_size && address >= floor && address % GUEST_PAGE_SIZE == 0);
        assert(ram_holds(address, size) && *ram_at(address) == 'a');
    }
    close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_begin(data, size);
    ram_reset();
    struct kernel kernel = sample_kernel();
    size_t file_size = take_usually(sizeof(kernel)) % (sizeof(kernel) + 1);
    off_t archive_size = take_usually(take_byte()) % (4 * REGION_SIZE);
    for (unsigned left = take_below(take_rarely() ? 256 : 4); left > 0; left--)
        take_damage(&kernel, sizeof(kernel));

    int file = file_holding(&kernel, file_size);
    uint64_t entry, end;
    int error = load_kernel(&ram, file, &entry, &end);
    close(file);
    if (error) {
        assert((error == -EBADMSG || error == -ENOMEM) && strstr(failure_message(), "kernel"));
    } else {
        assert(entry < end && ram_holds(entry, 1) && ram_is_marked(entry));
        assert(end <= HIGH_ADDRESS + REGION_SIZE);
        load_archive(end, archive_size);
    }
    assert(ram_changes_are_marked());
    return 0;
}
