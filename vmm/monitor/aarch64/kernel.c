/* Reads a kernel Image, as Linux's Documentation/arch/arm64/booting.rst describes it. */
#include <string.h>
#include <sys/stat.h>

#include "failure.h"
#include "loader.h"

/* It must be a multiple of 2 MiB. What lies below is for the device tree. */
#define BASE_ADDRESS (UINT64_C(2) << 20)

#define BIG_ENDIAN_FLAG 1

struct image_header {
    uint32_t code[2];
    uint64_t text_offset;
    uint64_t image_size; /* in RAM, where zeros follow the file */
    uint64_t flags;
    uint64_t reserved[2];
    uint64_t file_size; /* reserved too, and so 0, unless build-kernel.sh has filled it in */
    char magic[4];
    uint32_t pe_offset;
};

int load_kernel(const struct guest_memory *memory, int file, uint64_t *entry, uint64_t *end)
{
    struct image_header header;
    struct stat status;
    int error = read_at(file, &header, sizeof(header), 0, "the kernel");
    if (error)
        return error;
    if (memcmp(header.magic, "ARM\x64", sizeof(header.magic)) != 0 ||
        (header.flags & BIG_ENDIAN_FLAG) || header.text_offset >= BASE_ADDRESS)
        return fail(EBADMSG, "the kernel is not an uncompressed Image for this processor");
    if (fstat(file, &status) < 0)
        return fail_errno("the kernel");
    uint64_t size = status.st_size;
    if (size < header.file_size)
        return fail(EBADMSG, "the kernel is truncated");

    /* A signature may follow the kernel, and make the file the larger of the two. */
    uint64_t place = header.image_size > size ? header.image_size : size;
    *entry = BASE_ADDRESS + header.text_offset;
    void *host = guest_translate(memory, *entry, place);
    if (!host)
        return fail(ENOMEM, "the guest has too little memory to hold the kernel");
    *end = *entry + place;
    guest_mark_written(memory, host, size);
    return read_at(file, host, size, 0, "the kernel");
}
