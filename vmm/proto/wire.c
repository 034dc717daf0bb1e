/* Encodes and decodes the fields that messages are made of. */
#include "wire.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

uint8_t *queue_reserve(struct byte_queue *queue, size_t size)
{
    if (queue->failed || size > SIZE_MAX / 4 - queue->size) {
        queue->failed = true;
        return NULL;
    }
    if (queue->start > 0 && size > queue->capacity - queue->start - queue->size) {
        memmove(queue->memory, queue_front(queue), queue->size);
        queue->start = 0;
    }
    if (!queue->memory || size > queue->capacity - queue->size) {
        size_t capacity = queue->size + size + queue->capacity / 2 + 64;
        uint8_t *memory = realloc(queue->memory, capacity);
        if (!memory) {
            queue->failed = true;
            return NULL;
        }
        queue->memory = memory;
        queue->capacity = capacity;
    }
    return queue->memory + queue->start + queue->size;
}

void queue_append(struct byte_queue *queue, const void *data, size_t size)
{
    uint8_t *room = size > 0 ? queue_reserve(queue, size) : NULL;
    if (room) {
        memcpy(room, data, size);
        queue->size += size;
    }
}

void queue_drop(struct byte_queue *queue, size_t size)
{
    queue->size -= size;
    queue->start = queue->size > 0 ? queue->start + size : 0;
}

void queue_free(struct byte_queue *queue)
{
    free(queue->memory);
    *queue = (struct byte_queue){0};
}

void wire_put_u32(struct byte_queue *queue, uint32_t value)
{
    value = htole32(value);
    queue_append(queue, &value, sizeof(value));
}

void wire_put_u64(struct byte_queue *queue, uint64_t value)
{
    value = htole64(value);
    queue_append(queue, &value, sizeof(value));
}

/* The NUL travels too, so that a reader can use the string where it lies. */
void wire_put_string(struct byte_queue *queue, const char *text)
{
    text = text ? text : "";
    size_t size = strlen(text) + 1;
    wire_put_u32(queue, size);
    queue_append(queue, text, size);
}

const uint8_t *wire_get_bytes(struct wire_reader *reader, size_t size)
{
    if (reader->failed || size > reader->size) {
        reader->failed = true;
        return NULL;
    }
    const uint8_t *bytes = reader->data;
    reader->data += size;
    reader->size -= size;
    return bytes;
}

uint32_t wire_get_u32(struct wire_reader *reader)
{
    uint32_t value = 0;
    const uint8_t *bytes = wire_get_bytes(reader, sizeof(value));
    if (bytes)
        memcpy(&value, bytes, sizeof(value));
    return le32toh(value);
}

uint64_t wire_get_u64(struct wire_reader *reader)
{
    uint64_t low = wire_get_u32(reader);
    uint64_t high = wire_get_u32(reader);
    return reader->failed ? 0 : high << 32 | low;
}

const char *wire_get_string(struct wire_reader *reader)
{
    uint32_t size = wire_get_u32(reader);
    const char *text = (const char *)wire_get_bytes(reader, size);
    if (text && size > 0 && strnlen(text, size) == size - 1)
        return text;
    reader->failed = true;
    return "";
}
