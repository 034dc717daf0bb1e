/* Addresses scattered bytes by offset. */
#include "buffers.h"

#include <stdint.h>
#include <string.h>

int buffers_slice(const struct buffers *buffers, size_t offset, size_t size, struct iovec *slice)
{
    int count = 0;
    for (int i = 0; i < buffers->count && size > 0; i++) {
        const struct iovec *piece = &buffers->pieces[i];
        if (offset >= piece->iov_len) {
            offset -= piece->iov_len;
            continue;
        }
        size_t taken = piece->iov_len - offset < size ? piece->iov_len - offset : size;
        slice[count++] = (struct iovec){(uint8_t *)piece->iov_base + offset, taken};
        offset = 0;
        size -= taken;
    }
    return count;
}

static bool holds(const struct buffers *buffers, size_t offset, size_t size)
{
    return offset <= buffers->size && size <= buffers->size - offset;
}

bool buffers_read(const struct buffers *buffers, size_t offset, void *to, size_t size)
{
    if (!holds(buffers, offset, size))
        return false;
    struct iovec slice[BUFFERS_MAX];
    int count = buffers_slice(buffers, offset, size, slice);
    for (int i = 0; i < count; i++)
        to = mempcpy(to, slice[i].iov_base, slice[i].iov_len);
    return true;
}

bool buffers_write(const struct buffers *buffers, size_t offset, const void *from, size_t size)
{
    if (!holds(buffers, offset, size))
        return false;
    struct iovec slice[BUFFERS_MAX];
    int count = buffers_slice(buffers, offset, size, slice);
    for (int i = 0; i < count; i++) {
        memcpy(slice[i].iov_base, from, slice[i].iov_len);
        from = (const uint8_t *)from + slice[i].iov_len;
    }
    return true;
}
