/*
 * A fuzzer's input, read as a series of choices. Most choices are sound ones, so that random bytes
 * get deep without a corpus, yet any value can be spelled. Past the end, every byte is zero.
 */
#ifndef MAYFLY_TESTS_INPUT_H
#define MAYFLY_TESTS_INPUT_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../unit/driver.h"
#include "../unit/fixtures.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void input_begin(const uint8_t *data, size_t size);
bool input_left(void);

void take_bytes(void *data, size_t size);
uint8_t take_byte(void);
uint16_t take_u16(void);
unsigned take_below(unsigned limit);

#define TAKE_ONE_OF(array) ((array)[take_below(COUNT(array))])

/* True one time in sixteen, and never for zeros. */
bool take_rarely(void);

/* `usual`, or rarely any number. */
uint64_t take_usually(uint64_t usual);

/* A short string, which lasts until sixteen more have been taken. */
const char *take_text(void);

/* Overwrites a few of `size` bytes. */
void take_damage(void *data, size_t size);

/* A descriptor that points into RAM, just outside it, or anywhere. */
struct vring_desc take_descriptor(void);

/* Offers a chain of those, or rewrites some part of the rings. They must lie in RAM. */
void take_ring_mischief(struct ring *ring);

/* Moves or resizes a queue, or leaves it as it is. */
void take_place(struct virtq_state *place);

#endif
