/* A damaged arm64 kernel Image. What loads must be the whole file, and lie in RAM. */
#include "../fuzz/input.h"
#include "sample_image.h"
#include "vmm/monitor/failure.h"
#include "vmm/monitor/loader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_begin(data, size);
    struct guest_memory memory = ram_at_image_base();
    struct image image = sample_image();
    size_t file_size = take_usually(sizeof(image)) % (sizeof(image) + 1);
    for (unsigned left = take_below(take_rarely() ? 64 : 4); left > 0; left--)
        take_damage(&image, offsetof(struct image, contents));

    int file = file_holding(&image, file_size);
    uint64_t entry, end;
    int error = load_kernel(&memory, file, &entry, &end);
    close(file);
    if (error) {
        assert((error == -EBADMSG || error == -ENOMEM) && strstr(failure_message(), "kernel"));
    } else {
        assert(end - entry >= file_size && end - entry >= image.image_size);
        assert(ram_holds(entry - IMAGE_BASE, end - entry));
        assert(memcmp(ram_at(entry - IMAGE_BASE), &image, file_size) == 0);
    }
    assert(ram_changes_are_marked());
    return 0;
}
