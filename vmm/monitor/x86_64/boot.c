/* Linux's 64-bit boot protocol: the kernel starts in long mode, with no firmware before it. */
#include <asm/bootparam.h>
#include <asm/e820.h>
#include <asm/processor-flags.h>
#include <string.h>

#include "arch.h"
#include "cpuid.h"
#include "device_tree.h"
#include "failure.h"
#include "msrs.h"

#define BOOT_ADDRESS     0x10000u
#define MAPPED_GIGABYTES 4
#define TABLE_ENTRIES    512

#define PRESENT_WRITABLE 0x3
#define LARGE_PAGE       0x80
#define LARGE_PAGE_SIZE  (UINT64_C(2) << 20)
#define EFER_LONG_MODE   0x500

/* Everything that the kernel is handed, as it lies at BOOT_ADDRESS. Tables must start on pages. */
struct boot_area {
    uint64_t top_table[TABLE_ENTRIES];
    uint64_t gigabyte_table[TABLE_ENTRIES];
    uint64_t large_pages[MAPPED_GIGABYTES * TABLE_ENTRIES];
    struct boot_params parameters;
    uint64_t segments[4];
    char command_line[sizeof(((struct control_request *)0)->command_line)];
    struct {
        uint64_t next;
        uint32_t type, size;
        char data[16 << 10];
    } device_tree; /* a `struct setup_data` */
};

#define ADDRESS_OF(member) (BOOT_ADDRESS + offsetof(struct boot_area, member))

static void map_identically(struct boot_area *area)
{
    area->top_table[0] = ADDRESS_OF(gigabyte_table) | PRESENT_WRITABLE;
    for (uint64_t i = 0; i < MAPPED_GIGABYTES; i++)
        area->gigabyte_table[i] =
            (ADDRESS_OF(large_pages) + i * GUEST_PAGE_SIZE) | PRESENT_WRITABLE;
    for (uint64_t i = 0; i < MAPPED_GIGABYTES * TABLE_ENTRIES; i++)
        area->large_pages[i] = i * LARGE_PAGE_SIZE | LARGE_PAGE | PRESENT_WRITABLE;
}

static void add_ram(struct boot_params *parameters, uint64_t address, uint64_t size)
{
    if (size > 0)
        parameters->e820_table[parameters->e820_entries++] =
            (struct boot_e820_entry){address, size, E820_RAM};
}

/* On x86, Linux takes neither its memory nor its command line from the device tree. */
static void fill_parameters(struct boot_params *parameters, const struct guest_memory *memory,
                            const struct boot_plan *plan)
{
    const uint8_t unregistered_loader = 0xff;
    parameters->hdr = (struct setup_header){
        .boot_flag = 0xaa55,
        .header = 0x53726448, /* "HdrS" */
        .version = 0x020f,
        .type_of_loader = unregistered_loader,
        .cmd_line_ptr = ADDRESS_OF(command_line),
        .ramdisk_image = plan->initramfs_address,
        .ramdisk_size = plan->initramfs_size,
        .setup_data = ADDRESS_OF(device_tree),
    };
    add_ram(parameters, 0, ISA_START_ADDRESS);
    add_ram(parameters, ISA_END_ADDRESS, memory->regions[0].size - ISA_END_ADDRESS);
    add_ram(parameters, memory->regions[1].address, memory->regions[1].size);
}

/* The protocol fixes the selectors. Each segment is given twice: in RAM, and as KVM caches it. */
static int enter_long_mode(int vcpu, struct boot_area *area, uint64_t entry)
{
    struct kvm_segment flat = {.limit = UINT32_MAX, .present = 1, .s = 1, .g = 1};
    struct kvm_segment code = flat, data = flat;
    code.selector = 0x10, code.type = 0xb, code.l = 1;
    data.selector = 0x18, data.type = 0x3, data.db = 1;
    area->segments[code.selector / 8] = 0x00af9b000000ffff;
    area->segments[data.selector / 8] = 0x00cf93000000ffff;

    struct kvm_sregs system;
    int error = kvm(vcpu, KVM_GET_SREGS, &system);
    if (error)
        return error;
    system.gdt = (struct kvm_dtable){.base = ADDRESS_OF(segments), .limit = 4 * 8 - 1};
    system.idt = (struct kvm_dtable){0};
    system.cs = code;
    system.ds = system.es = system.fs = system.gs = system.ss = data;
    system.cr0 = X86_CR0_PE | X86_CR0_ET | X86_CR0_NE | X86_CR0_PG;
    system.cr3 = ADDRESS_OF(top_table);
    system.cr4 = X86_CR4_PAE;
    system.efer = EFER_LONG_MODE;
    if ((error = kvm(vcpu, KVM_SET_SREGS, &system)))
        return error;

    struct kvm_regs registers = {
        .rip = entry,
        .rsi = ADDRESS_OF(parameters),
        .rsp = BOOT_ADDRESS,
        .rflags = X86_EFLAGS_FIXED,
    };
    return kvm(vcpu, KVM_SET_REGS, &registers);
}

/* The first vCPU starts the others itself. */
int arch_boot(const struct machine *machine, const struct boot_plan *plan)
{
    const struct guest_memory *memory = &machine->ram.guest;
    struct boot_area *area = guest_translate_to_write(memory, BOOT_ADDRESS, sizeof(*area));
    if (!area)
        return fail(ENOMEM, "the guest has too little memory to boot");
    memset(area, 0, sizeof(*area));
    map_identically(area);
    fill_parameters(&area->parameters, memory, plan);
    memcpy(area->command_line, plan->command_line,
           strnlen(plan->command_line, sizeof(area->command_line) - 1));

    int size =
        device_tree_build(machine, plan, area->device_tree.data, sizeof(area->device_tree.data));
    if (size < 0)
        return size;
    area->device_tree.type = SETUP_DTB;
    area->device_tree.size = size;

    int error = cpuid_set(&machine->vcpus);
    for (unsigned i = 0; i < machine->vcpus.count && !error; i++)
        error = msrs_set_for_boot(machine->vcpus.each[i].fd, machine->vcpus.each[0].fd);
    return error ? error : enter_long_mode(machine->vcpus.each[0].fd, area, plan->entry);
}
