/* A small and sound ELF kernel, for the loader's test and its fuzz target to damage. */
#ifndef MAYFLY_TESTS_SAMPLE_KERNEL_H
#define MAYFLY_TESTS_SAMPLE_KERNEL_H

#include <elf.h>

#include "fixtures.h"

#define TEXT_ADDRESS 0x10000u
#define BSS_ADDRESS  0x20000u
#define KERNEL_END   0x23000u

struct kernel {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    uint8_t contents[128];
    Elf64_Shdr section;
};

static inline struct kernel sample_kernel(void)
{
    const uint64_t contents = offsetof(struct kernel, contents);
    struct kernel kernel = {
        .header =
            {
                .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                .e_machine = EM_X86_64,
                .e_entry = TEXT_ADDRESS + 8,
                .e_phoff = offsetof(struct kernel, segments),
                .e_phentsize = sizeof(Elf64_Phdr),
                .e_phnum = 3,
                .e_shoff = offsetof(struct kernel, section),
                .e_shentsize = sizeof(Elf64_Shdr),
                .e_shnum = 1,
            },
        .segments =
            {
                {PT_LOAD, 0, contents + 64, 0, BSS_ADDRESS, 64, KERNEL_END - BSS_ADDRESS, 0},
                {PT_NOTE, 0, UINT64_MAX, 0, UINT64_MAX, 1, 1, 0},
                {PT_LOAD, 0, contents, 0, TEXT_ADDRESS, 64, 64, 0},
            },
    };
    pattern_fill(kernel.contents, sizeof(kernel.contents), 0);
    return kernel;
}

#endif
