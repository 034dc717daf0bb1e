/* Writes a field of an image. */
#ifndef MAYFLY_TESTS_LITTLE_ENDIAN_H
#define MAYFLY_TESTS_LITTLE_ENDIAN_H

#include <stddef.h>
#include <stdint.h>

static inline void put(uint8_t *at, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        at[i] = number >> 8 * i;
}

#endif
