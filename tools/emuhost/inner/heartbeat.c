/*
 * At each exit from a nested guest, QEMU rewrites a CPU's word of interrupt requests without a
 * lock, and so can erase a request that its timer thread has just made. The interrupt stays in the
 * APIC until another one comes. If it was that of the one-shot timer, no other may ever come.
 *
 * So the PIT, which Linux does not use on this machine, sends every CPU an interrupt that is never
 * taken: its priority is below what Linux accepts. Each one makes QEMU look at the APIC again.
 */
#include "heartbeat.h"

#include "boot.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define IOAPIC_ADDRESS 0xfec00000
#define PIT_PIN        2 /* from reset on, it has an edge every 55 ms */
#define ROUTE_LOW      (0x10 + 2 * PIT_PIN)
#define ROUTE_HIGH     (ROUTE_LOW + 1)
#define EVERY_CPU      (UINT32_C(0xff) << 24)
#define REFUSED_VECTOR 0x1f /* Linux's task priority holds back all below 0x20 */

struct ioapic {
    uint32_t select, padding[3], window;
};

static void write_register(volatile struct ioapic *ioapic, uint32_t number, uint32_t value)
{
    ioapic->select = number;
    ioapic->window = value;
}

void heartbeat_start(void)
{
    int memory = must(open("/dev/mem", O_RDWR | O_SYNC | O_CLOEXEC), "open /dev/mem");
    struct ioapic *ioapic =
        mmap(NULL, sizeof *ioapic, PROT_READ | PROT_WRITE, MAP_SHARED, memory, IOAPIC_ADDRESS);
    if (ioapic == MAP_FAILED)
        boot_fail("cannot map the IOAPIC: %m");
    write_register(ioapic, ROUTE_HIGH, EVERY_CPU);
    write_register(ioapic, ROUTE_LOW, REFUSED_VECTOR);
    munmap(ioapic, sizeof *ioapic);
    close(memory);
}
