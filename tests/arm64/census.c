/*
 * A bare-metal arm64 guest that prints which features, hypercalls and devices it finds. Then it
 * reads a device with an instruction that KVM cannot decode.
 */
#include <stdint.h>

#define CONSOLE 0xd0000000
#define GIC     0xe0000000
#define PAGE    0x1000
#define FRAME   0x10000

/* An Image's header, whose first word branches over it. The stack lies below. */
__asm__(".section .head, \"ax\"\n"
        "0: b 1f\n"
        ".org 56\n"
        ".ascii \"ARM\\x64\"\n"
        ".org 64\n"
        "1: adr x0, 0b\n"
        "mov sp, x0\n"
        "b take_census\n"
        ".text");

void take_census(void);

#define ID_FIELD(name, shift)                                                                      \
    ({                                                                                             \
        uint64_t whole;                                                                            \
        __asm__("mrs %0, " #name : "=r"(whole));                                                   \
        whole >> (shift)&0xf;                                                                      \
    })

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

static uint32_t hypercall(uint32_t function, uint32_t argument)
{
    register uint64_t x0 __asm__("x0") = function;
    register uint64_t x1 __asm__("x1") = argument;
    __asm__ volatile("hvc #0" : "+r"(x0), "+r"(x1) : : "x2", "x3", "memory");
    return (uint32_t)x0;
}

static void print_features(void)
{
    print("simd ", ID_FIELD(id_aa64pfr0_el1, 20) != 0xf);
    print("sve ", ID_FIELD(id_aa64pfr0_el1, 32));
    print("sme ", ID_FIELD(id_aa64pfr1_el1, 24));
    print("mte ", ID_FIELD(id_aa64pfr1_el1, 8));
    print("pmu ", ID_FIELD(id_aa64dfr0_el1, 8));
    print("pointer-authentication ", ID_FIELD(id_aa64isar1_el1, 4) | ID_FIELD(id_aa64isar1_el1, 8));

    const uint32_t refused = UINT32_MAX;
    print("psci ", hypercall(0x84000000, 0) != refused);
    print("entropy ", hypercall(0x84000050, 0) != refused);
    print("stolen-time ", hypercall(0xc5000020, 0xc5000020) != refused);
    print("host-clock ", hypercall(0x86000001, 0) != refused);
}

/* Empty memory reads as zeros. These offsets are where each kind of device first says otherwise. */
static void try_addresses(uint64_t first, uint64_t end, uint64_t step)
{
    for (uint64_t base = first; base < end; base += step) {
        if (*word_at(base) || *word_at(base + 4) || *((volatile uint8_t *)word_at(base) + 5))
            print("memory ", base);
    }
}

void take_census(void)
{
    print_features();
    try_addresses(CONSOLE - 64 * PAGE, CONSOLE + 64 * PAGE, PAGE);
    try_addresses(GIC - 64 * FRAME, GIC + 64 * FRAME, FRAME);
    print("end ", 0);
    __asm__ volatile("ldp x0, x1, [%0]" : : "r"(word_at(CONSOLE)) : "x0", "x1");
    __builtin_trap();
}
