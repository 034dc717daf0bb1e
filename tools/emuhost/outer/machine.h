/* The emulated machine, described as a QEMU command line. */
#pragma once

#include "failure.h"

#include <limits.h>
#include <stddef.h>

#define MACHINE_MAX_CPUS       64
#define MACHINE_MIN_MEMORY_MIB 256
#define MACHINE_MAX_MEMORY_MIB (512 * 1024)

struct machine {
    char qemu[PATH_MAX];
    char kernel[PATH_MAX];
    char initramfs[PATH_MAX];
    char cpus[16];
    char memory[16];
    char boot_options[1024];
};

/* A NULL-terminated argument vector. It borrows its words. */
struct command_line {
    const char *words[256];
    size_t count;
};

void command_line_extend(struct command_line *line, const char *const *words);
#define COMMAND_LINE_ADD(line, ...) command_line_extend(line, (const char *[]){__VA_ARGS__, NULL})

/* Finds QEMU and the boot files. The role, "agent" or "command", is the argument of init. */
int machine_init(struct machine *machine, const char *role, unsigned cpus, unsigned memory_mib,
                 struct failure *failure);

/* Adds QEMU and its options: the console is standard output. */
void machine_describe(const struct machine *machine, struct command_line *line);

/* Searches PATH, and resolves symbolic links. */
int find_program(const char *name, char path[PATH_MAX]);

/* Parses the setting called name, a whole number from min to max. */
int parse_setting(const char *name, const char *text, unsigned min, unsigned max, unsigned *value,
                  struct failure *failure);
