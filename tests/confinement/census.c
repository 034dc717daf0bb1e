/*
 * A bare-metal x86-64 guest that looks for devices, and prints what it finds. It reads every port,
 * and every page round the monitor's devices and where a PC has its own. Nothing is set up first,
 * since an interrupt controller with its lines masked would read as an empty port.
 */
#include <stdint.h>

#define CONSOLE 0xd0000000
#define PAGE    0x1000

void take_census(void);

static volatile uint32_t *word_at(uint64_t address)
{
    return (volatile uint32_t *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void print(const char *kind, uint32_t value)
{
    while (*kind)
        *word_at(CONSOLE) = (uint8_t)*kind++;
    for (int shift = 28; shift >= 0; shift -= 4)
        *word_at(CONSOLE) = (uint8_t) "0123456789abcdef"[value >> shift & 0xf];
    *word_at(CONSOLE) = '\n';
}

/* An empty port reads as all ones. */
static void try_ports(void)
{
    for (uint32_t port = 0; port <= UINT16_MAX; port++) {
        uint8_t value;
        __asm__ volatile("inb %w1, %0" : "=a"(value) : "d"(port));
        if (value != UINT8_MAX)
            print("port ", port);
    }
}

/* Empty memory reads as zeros. These offsets are where each kind of device first says otherwise. */
static void try_pages(uint64_t first, uint64_t end)
{
    const uint32_t select_ioapic_version = 1;
    for (uint64_t page = first; page < end; page += PAGE) {
        if (page != CONSOLE)
            *word_at(page) = select_ioapic_version;
        if (*word_at(page) || *word_at(page + 0x2) || *word_at(page + 0x30))
            print("memory ", page);
    }
}

struct leaf {
    uint32_t eax, ebx, ecx, edx;
};

static struct leaf cpuid(uint32_t number)
{
    struct leaf leaf;
    __asm__("cpuid"
            : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx)
            : "a"(number), "c"(0));
    return leaf;
}

static void print_features(void)
{
    print("paravirtual ", cpuid(0x40000001).eax);
    print("vmx ", cpuid(0x1).ecx & 1u << 5);
    print("svm ", cpuid(0x80000001).ecx & 1u << 2);
    print("intel-pmu ", cpuid(0xa).eax);
    print("amd-pmu ", cpuid(0x80000001).ecx & 1u << 23);
}

void take_census(void)
{
    print_features();
    try_ports();
    try_pages(CONSOLE - 64 * PAGE, CONSOLE + 64 * PAGE);
    try_pages(0xfec00000, 0xff000000);
    print("end ", 0);
    __builtin_trap();
}
