/* Turns a fuzzer's bytes into numbers, text and descriptors. */
#include "input.h"

static const uint8_t *next;
static size_t left;

void input_begin(const uint8_t *data, size_t size)
{
    next = data;
    left = size;
}

bool input_left(void)
{
    return left > 0;
}

void take_bytes(void *data, size_t size)
{
    size_t taken = size < left ? size : left;
    memset(data, 0, size);
    if (taken > 0) {
        memcpy(data, next, taken);
        next += taken;
        left -= taken;
    }
}

uint8_t take_byte(void)
{
    if (left == 0)
        return 0;
    left--;
    return *next++;
}

uint16_t take_u16(void)
{
    uint8_t low = take_byte();
    return low | take_byte() << 8;
}

unsigned take_below(unsigned limit)
{
    return (limit <= 256 ? take_byte() : take_u16()) % limit;
}

bool take_rarely(void)
{
    return take_below(16) == 9;
}

uint64_t take_usually(uint64_t usual)
{
    if (take_rarely())
        take_bytes(&usual, sizeof(usual));
    return usual;
}

const char *take_text(void)
{
    static char texts[16][16];
    static unsigned taken;
    char *text = texts[taken++ % COUNT(texts)];
    size_t length = take_below(sizeof(texts[0]));
    take_bytes(text, length);
    text[length] = '\0';
    return text;
}

void take_damage(void *data, size_t size)
{
    size_t offset = take_below(size), width = 1u << take_below(4);
    take_bytes((uint8_t *)data + offset, width < size - offset ? width : size - offset);
}

static uint64_t take_address(void)
{
    static const uint64_t edges[] = {0, REGION_SIZE, HIGH_ADDRESS, HIGH_ADDRESS + REGION_SIZE};
    if (take_rarely()) {
        uint64_t edge = TAKE_ONE_OF(edges);
        return edge + (int8_t)take_byte();
    }
    uint64_t base = take_below(2) ? DATA_ADDRESS : HIGH_ADDRESS;
    return take_usually(base + take_byte() * 16);
}

struct vring_desc take_descriptor(void)
{
    static const uint32_t units[] = {1, 1, 512, REGION_SIZE / 64};
    struct vring_desc descriptor = {.addr = take_address()};
    uint32_t unit = TAKE_ONE_OF(units);
    descriptor.len = take_usually(unit * take_below(65));
    descriptor.flags = take_usually(take_byte() & (VRING_DESC_F_NEXT | VRING_DESC_F_WRITE));
    descriptor.next = take_usually(take_below(8));
    return descriptor;
}

static void offer_chain(struct ring *ring)
{
    struct vring_desc chain[VIRTQ_MAX_CHAIN + 1];
    unsigned count = 1 + take_below(take_rarely() ? COUNT(chain) : 4);
    unsigned readable = take_below(count + 1);
    for (unsigned i = 0; i < count; i++) {
        chain[i] = i < 4 ? take_descriptor() : chain[i - 1];
        chain[i].flags = i < readable ? 0 : VRING_DESC_F_WRITE;
    }
    ring_offer(ring, chain, count);
}

void take_ring_mischief(struct ring *ring)
{
    uint16_t value = take_usually(take_below(ring->place.size + 1));
    switch (take_below(8)) {
    case 1:
    case 2:
        ring_set_descriptor(ring, value % ring->place.size, take_descriptor());
        break;
    case 3:
        ring_offer_head(ring, value);
        break;
    case 4:
        ram_put(ring->place.available_address + 2 * take_below(2), &value, sizeof(value));
        break;
    case 5:
        ram_put(ring->place.used_address + 2 * take_below(2), &value, sizeof(value));
        break;
    default:
        offer_chain(ring);
    }
}

void take_place(struct virtq_state *place)
{
    uint64_t *addresses[] = {&place->descriptors_address, &place->available_address,
                             &place->used_address};
    for (size_t i = 0; i < COUNT(addresses); i++) {
        if (take_rarely())
            *addresses[i] = take_address();
    }
    place->size = take_usually(VIRTQ_MAX_SIZE >> take_below(9));
}
