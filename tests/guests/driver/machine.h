/*
 * What a guest has in place of a kernel: scenarios, checks, a console, sleep and processors.
 *
 * The command line names one scenario. If that returns, the guest prints "passed" and sleeps for
 * good. A check that fails prints its own text and stops the machine. Addresses are physical.
 */
#ifndef MAYFLY_GUESTS_MACHINE_H
#define MAYFLY_GUESTS_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)

#define SERIAL_ADDRESS UINT64_C(0xd0000000)
#define SPARE_RAM      (4 * MIB) /* nothing is loaded from here up, but an initramfs at the end */

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define REGISTER(type, address) (*(volatile type *)pointer_to(address))

static inline void *pointer_to(uint64_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline uint64_t address_of(const volatile void *pointer)
{
    return (uintptr_t)pointer;
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* A guest with only one scenario runs it whatever the command line says. */
#define SCENARIO(name)                                                                             \
    static void name(void);                                                                        \
    __attribute__((used, section("scenarios"))) static const struct scenario name##_entry = {      \
        #name, name};                                                                              \
    static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : fail_check(__FILE__, __LINE__, #condition))
_Noreturn void fail_check(const char *file, unsigned line, const char *condition);

void put_byte(uint8_t byte);
void print(const char *text);
void print_number(uint64_t number);

/* Where the RAM that starts at 0 ends. */
uint64_t ram_end(void);
const void *initramfs(void);

/* For the first processor. Any device's interrupt ends the first of these, but not the second. */
void wait_for_interrupt(void);
void sleep_ms(uint32_t milliseconds);

_Noreturn void sleep_for_good(void);
_Noreturn void triple_fault(void);

/* Starts processors 1 to `count`, and returns once each is about to call `work` with its number. */
void start_processors(unsigned count, void (*work)(unsigned number));

/* Neither the compiler nor the processor moves an access to memory across it. */
static inline void barrier(void)
{
    __asm__ volatile("lock addl $0, (%%rsp)" ::: "memory", "cc");
}

void *memset(void *to, int byte, size_t size);
void *memcpy(void *to, const void *from, size_t size);
bool is_filled(const void *bytes, uint8_t byte, size_t size);

#endif
