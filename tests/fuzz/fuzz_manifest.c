/* A damaged manifest, whose checksum may have been made to fit. */
#include "input.h"
#include "vmm/lib/big_files.h"
#include "vmm/lib/manifest.h"

#define CHECKSUM_SIZE sizeof(uint64_t)

static void check_encodes_as(const struct manifest *manifest, const uint8_t *data, size_t size)
{
    struct byte_queue again = {0};
    manifest_encode(manifest, &again);
    assert(again.size == size && memcmp(queue_front(&again), data, size) == 0);
    queue_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_begin(data, size);
    struct manifest manifest = {0};
    memset(manifest.processor, 'x', take_below(sizeof(manifest.processor)));
    struct byte_queue encoded = {0};
    manifest_encode(&manifest, &encoded);

    size = take_usually(encoded.size) % (encoded.size + 1);
    uint8_t *bytes = memcpy(malloc(size), queue_front(&encoded), size);
    for (unsigned left = take_below(take_rarely() ? 256 : 4); left > 0 && size > 0; left--)
        take_damage(bytes, size);
    if (size >= CHECKSUM_SIZE && !take_rarely()) {
        uint64_t checksum = checksum_of(bytes, size - CHECKSUM_SIZE);
        memcpy(bytes + size - CHECKSUM_SIZE, &checksum, CHECKSUM_SIZE);
    }

    int error = manifest_decode(bytes, size, &manifest);
    if (error)
        assert(error == -EBADMSG || error == -ENOTSUP);
    else
        check_encodes_as(&manifest, bytes, size);
    free(bytes);
    queue_free(&encoded);
    return 0;
}
