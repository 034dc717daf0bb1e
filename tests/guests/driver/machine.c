/* Starts a guest's scenario, and drives the parts of a PC that it needs. */
#include "machine.h"

#include <asm/bootparam.h>

#define APIC(offset)      REGISTER(uint32_t, UINT64_C(0xfee00000) + (offset))
#define APIC_ENABLE       APIC(0xf0)
#define APIC_COMMAND      APIC(0x300)
#define APIC_TARGET       APIC(0x310)
#define APIC_TIMER        APIC(0x320)
#define APIC_TIMER_START  APIC(0x380)
#define APIC_TIMER_LEFT   APIC(0x390)
#define APIC_TIMER_DIVIDE APIC(0x3e0)

#define IOAPIC_SELECT REGISTER(uint32_t, 0xfec00000)
#define IOAPIC_VALUE  REGISTER(uint32_t, 0xfec00010)

#define VECTOR           32 /* of every interrupt: all that one does is end a sleep */
#define FIRST_DEVICE_IRQ 16
#define DEVICE_COUNT     3
#define TRAMPOLINE       0x1000

struct __attribute__((packed)) table_register {
    uint16_t limit;
    uint64_t address;
};

/* What entry.S calls, what it provides, and what the linker provides. */
_Noreturn void machine_start(const struct boot_params *given);
_Noreturn void machine_start_other(unsigned number);
extern const char on_interrupt[], trampoline[], trampoline_end[];
extern const struct scenario __start_scenarios[], __stop_scenarios[];

static const struct boot_params *parameters;
static void (*others_work)(unsigned number);
static volatile unsigned last_started;

/* --- Memory --- */

void *memset(void *to, int byte, size_t size)
{
    void *next = to;
    __asm__ volatile("rep stosb" : "+D"(next), "+c"(size) : "a"(byte) : "memory");
    return to;
}

void *memcpy(void *to, const void *from, size_t size)
{
    void *next = to;
    __asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(size) : : "memory");
    return to;
}

bool is_filled(const void *bytes, uint8_t byte, size_t size)
{
    const volatile uint8_t *each = bytes;
    while (size > 0 && each[size - 1] == byte)
        size--;
    return size == 0;
}

uint64_t ram_end(void)
{
    return parameters->e820_table[1].addr + parameters->e820_table[1].size;
}

const void *initramfs(void)
{
    return pointer_to(parameters->hdr.ramdisk_image);
}

/* --- The console --- */

void put_byte(uint8_t byte)
{
    REGISTER(uint8_t, SERIAL_ADDRESS) = byte;
}

void print(const char *text)
{
    while (*text)
        put_byte(*text++);
}

void print_number(uint64_t number)
{
    if (number >= 10)
        print_number(number / 10);
    put_byte('0' + number % 10);
}

void fail_check(const char *file, unsigned line, const char *condition)
{
    print(file);
    print(":");
    print_number(line);
    print(": not true: ");
    print(condition);
    print("\n");
    triple_fault();
}

/* --- Interrupts and sleep --- */

static void prepare_interrupts(void)
{
    static uint64_t gates[VECTOR + 1][2];
    const uint64_t code_segment = 0x10, interrupt_gate = 0x8e, handler = address_of(on_interrupt);
    gates[VECTOR][0] =
        (handler & 0xffff) | code_segment << 16 | interrupt_gate << 40 | (handler >> 16) << 48;
    struct table_register table = {sizeof(gates) - 1, address_of(gates)};
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");

    APIC_ENABLE = 0x1ff;
    APIC_TIMER = VECTOR;
    APIC_TIMER_DIVIDE = 0xa; /* KVM's 1 GHz, by 128 */
    for (unsigned irq = FIRST_DEVICE_IRQ; irq < FIRST_DEVICE_IRQ + DEVICE_COUNT; irq++) {
        IOAPIC_SELECT = 0x10 + 2 * irq;
        IOAPIC_VALUE = VECTOR;
    }
}

/* Interrupts are on only here, so one that comes between a test and this call is not lost. */
void wait_for_interrupt(void)
{
    __asm__ volatile("sti; hlt; cli" ::: "memory");
}

void sleep_ms(uint32_t milliseconds)
{
    APIC_TIMER_START = milliseconds * (1000000 / 128);
    while (APIC_TIMER_LEFT)
        wait_for_interrupt();
}

void sleep_for_good(void)
{
    for (;;)
        __asm__ volatile("hlt");
}

/* No gate is present for a page fault, or for the double fault that follows it. */
void triple_fault(void)
{
    REGISTER(uint8_t, UINT64_C(1) << 39) = 0;
    sleep_for_good();
}

/* --- Starting --- */

void start_processors(unsigned count, void (*work)(unsigned number))
{
    const uint32_t init = 0x4500, start_up = 0x4600;
    others_work = work;
    memcpy(pointer_to(TRAMPOLINE), trampoline, address_of(trampoline_end) - address_of(trampoline));
    for (unsigned number = 1; number <= count; number++) {
        APIC_TARGET = number << 24;
        APIC_COMMAND = init;
        APIC_COMMAND = start_up | TRAMPOLINE >> 12;
        while (last_started != number)
            sleep_ms(1);
    }
}

void machine_start_other(unsigned number)
{
    last_started = number;
    others_work(number);
    sleep_for_good();
}

static bool same_text(const char *one, const char *other)
{
    while (*one && *one == *other)
        one++, other++;
    return *one == *other;
}

void machine_start(const struct boot_params *given)
{
    parameters = given;
    prepare_interrupts();
    const struct scenario *scenario = __start_scenarios;
    if (address_of(scenario + 1) < address_of(__stop_scenarios)) {
        while (!same_text(scenario->name, pointer_to(parameters->hdr.cmd_line_ptr))) {
            scenario++;
            CHECK(address_of(scenario) < address_of(__stop_scenarios));
        }
    }
    scenario->run();
    print("passed\n");
    sleep_for_good();
}
