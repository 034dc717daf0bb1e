/* Guests with other processors, which change a request or a device while the monitor is at it. */
#include "disk.h"
#include "vsock.h"

/* A race is run until it has gone each way this often, so neither side can have sat it out. */
#define EACH_WAY 25

/* And for long enough to hit a gap of a few instructions, where two processors run at once. */
#define LEAST_CYCLES (UINT64_C(1) << 32)

static volatile bool over;

static void race(void (*meddle)(unsigned), bool (*was_served)(void))
{
    unsigned outcomes[2] = {0};
    start_processors(1, meddle);
    const uint64_t end = __builtin_ia32_rdtsc() + LEAST_CYCLES;
    while (outcomes[0] < EACH_WAY || outcomes[1] < EACH_WAY || __builtin_ia32_rdtsc() < end)
        outcomes[was_served()]++;
    over = true;
}

/* --- A read is served whole and in its place, or not at all --- */

/* One store to a turn of the loop, since an emulated processor is preempted only between turns. */
static void flip(volatile uint64_t *field, uint64_t bad)
{
    for (const uint64_t difference = *field ^ bad; !over;)
        *field ^= difference;
}

/* Only the ends are looked at, to leave the time for the race. */
static bool try_read(void)
{
    request.status = request.data[0] = request.data[SECTOR_SIZE - 1] = CANARY;
    disk_submit();
    bool served = request.status == VIRTIO_BLK_S_OK;
    uint8_t due = served ? BYTE_OF_SECTOR(0) : CANARY;
    CHECK(request.data[0] == due && request.data[SECTOR_SIZE - 1] == due);
    CHECK(request.after[0] == CANARY && REGISTER(uint8_t, ram_end() - 1) == 0);
    return served;
}

static bool read_or_restart(void)
{
    bool served = try_read();
    CHECK(served != needs_reset(DISK));
    if (!served)
        disk_start(DISK, LARGEST_QUEUE);
    return served;
}

static void race_a_read(void (*meddle)(unsigned), bool (*was_served)(void))
{
    disk_start(DISK, LARGEST_QUEUE);
    disk_prepare(VIRTIO_BLK_T_IN, 0);
    race(meddle, was_served);
}

static void flip_address(unsigned number)
{
    (void)number;
    flip(pointer_to(address_of(&disk_queue.descriptors[DATA].addr)), ram_end() - 1);
}

SCENARIO(address_rewritten)
{
    race_a_read(flip_address, read_or_restart);
}

/* One word holds the length, the flags and the link. */
static void flip_length(unsigned number)
{
    (void)number;
    volatile uint64_t *word = pointer_to(address_of(&disk_queue.descriptors[DATA].len));
    flip(word, *word | (uint32_t)-SECTOR_SIZE);
}

SCENARIO(length_rewritten)
{
    race_a_read(flip_length, read_or_restart);
}

static void flip_link(unsigned number)
{
    (void)number;
    volatile uint64_t *word = pointer_to(address_of(&disk_queue.descriptors[DATA].len));
    flip(word, *word | UINT64_C(0xffff) << 48);
}

SCENARIO(link_rewritten)
{
    race_a_read(flip_link, read_or_restart);
}

/* In bytes, this sector's offset would wrap round to that of sector 1. */
static void flip_sector(unsigned number)
{
    (void)number;
    flip(pointer_to(address_of(&request.header.sector)), (UINT64_C(1) << 55) + 1);
}

SCENARIO(sector_rewritten)
{
    race_a_read(flip_sector, try_read);
}

/* --- Registers --- */

static void keep_resetting(unsigned number)
{
    while (!over) {
        MMIO(DISK, STATUS) = 0;
        for (unsigned i = number++ % 64; i > 0; i--)
            (void)MMIO(READ_ONLY_DISK, STATUS);
    }
}

static bool start_and_read(void)
{
    disk_start(DISK, LARGEST_QUEUE);
    return try_read();
}

SCENARIO(reset_in_the_middle_of_a_request)
{
    race_a_read(keep_resetting, start_and_read);
}

static void keep_resizing(unsigned number)
{
    while (!over) {
        MMIO(DISK, QUEUE_NUM) = 0x8000;
        for (unsigned i = number++ % 32; i > 0; i--)
            (void)MMIO(READ_ONLY_DISK, STATUS);
    }
}

SCENARIO(queue_resized_as_it_becomes_ready)
{
    race_a_read(keep_resizing, start_and_read);
}

/* --- Holding a device --- */

/* The monitor notes every page of a writable buffer, which makes this the slowest kick there is. */
SCENARIO(hold_the_vsock_device)
{
    vsock_start();
    vsock_prepare(vsock_header(0, 0), OP(RST), NULL, 0);
    outgoing.descriptors[0].flags = NEXT;
    describe(&outgoing, 1, pointer_to(SPARE_RAM), 15 * MIB, WRITE);
    for (uint8_t kicks = 0;; kicks++) {
        outgoing.available.index += LARGEST_QUEUE;
        kick(&outgoing);
        CHECK(outgoing.used.index == outgoing.available.index);
        put_byte(kicks);
    }
}

static void crash_when_over(unsigned number)
{
    while (!over)
        put_byte('0' + number);
    triple_fault();
}

SCENARIO(all_processors_crash_at_once)
{
    start_processors(3, crash_when_over);
    over = true;
    triple_fault();
}
