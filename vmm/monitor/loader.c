/* Finds the initramfs a place. Each architecture's kernel.c reads its own kind of kernel. */
#include "loader.h"

#include <sys/stat.h>

#include "failure.h"

int load_initramfs(const struct guest_memory *memory, int file, uint64_t floor, uint64_t *address,
                   uint64_t *size)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return fail_errno("the initramfs");
    if (status.st_size == 0)
        return fail(EBADMSG, "the initramfs is empty");
    const struct guest_region *low = &memory->regions[0];
    *size = status.st_size;
    *address = (low->address + low->size - *size) / GUEST_PAGE_SIZE * GUEST_PAGE_SIZE;
    void *host = *address >= floor ? guest_translate_to_write(memory, *address, *size) : NULL;
    if (!host)
        return fail(ENOMEM, "the guest has too little memory to hold the initramfs");
    return read_at(file, host, *size, 0, "the initramfs");
}
