/* Reads an ELF kernel, believing nothing in it until guest_translate() has. */
#include <elf.h>
#include <stdbool.h>
#include <string.h>

#include "failure.h"
#include "loader.h"

#define MAX_SEGMENTS 16

static int read_header(int file, Elf64_Ehdr *header)
{
    int error = read_at(file, header, sizeof(*header), 0, "the kernel");
    if (error)
        return error;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != EM_X86_64 || header->e_phentsize != sizeof(Elf64_Phdr) ||
        header->e_phnum > MAX_SEGMENTS)
        return fail(EBADMSG, "the kernel is not an uncompressed ELF file for this processor");

    /* The section table is of no use to us, but it comes last and so shows any truncation. */
    char last;
    uint64_t size = header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize;
    return size ? read_at(file, &last, 1, size - 1, "the kernel") : 0;
}

static int load_segment(const struct guest_memory *memory, int file, const Elf64_Phdr *segment)
{
    if (segment->p_filesz > segment->p_memsz)
        return fail(EBADMSG, "the kernel has a segment that is larger than its place");
    void *host = guest_translate(memory, segment->p_paddr, segment->p_memsz);
    if (!host)
        return fail(ENOMEM, "the guest has too little memory to hold the kernel");
    guest_mark_written(memory, host, segment->p_filesz);
    return read_at(file, host, segment->p_filesz, segment->p_offset, "the kernel");
}

int load_kernel(const struct guest_memory *memory, int file, uint64_t *entry, uint64_t *end)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    int error = read_header(file, &header);
    if (error || (error = read_at(file, segments, header.e_phnum * sizeof(Elf64_Phdr),
                                  header.e_phoff, "the kernel")))
        return error;

    *entry = header.e_entry;
    *end = 0;
    bool entry_loaded = false;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if ((error = load_segment(memory, file, segment)))
            return error;
        if (segment->p_paddr + segment->p_memsz > *end)
            *end = segment->p_paddr + segment->p_memsz;
        entry_loaded |= *entry - segment->p_paddr < segment->p_filesz;
    }
    return entry_loaded ? 0 : fail(EBADMSG, "the kernel's entry point lies outside it");
}
