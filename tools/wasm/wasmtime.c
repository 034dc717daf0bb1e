/* Loads Wasmtime's shared library, and refuses a version whose ABI is not known. */
#include "wasmtime.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "wasm.h"

#define DEFINE(name, result, ...) result (*(name))(__VA_ARGS__);
WASMTIME_FUNCTIONS(DEFINE)

struct wasm_engine *wasmtime_engine;

/* Returns the name of one that is missing, or NULL. */
static const char *find_functions(void *library)
{
#define LIST(name, ...) {#name, &(name)},
    const struct {
        const char *name;
        void *pointer;
    } functions[] = {WASMTIME_FUNCTIONS(LIST)};

    for (size_t i = 0; i < sizeof(functions) / sizeof(functions[0]); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return functions[i].name;
        memcpy(functions[i].pointer, &address, sizeof(address));
    }
    return NULL;
}

/* One thread compiles, as a module has one CPU. Copy-on-write memory would need a memfd. */
static struct wasm_engine *make_engine(void)
{
    struct wasm_config *config = wasm_config_new();
    wasmtime_config_parallel_compilation_set(config, false);
    wasmtime_config_memory_init_cow_set(config, false);
    return wasm_engine_new_with_config(config);
}

/*
 * The API has no call for its version, but stamps it on all that it compiles: an ELF file, with a
 * section that starts with a format number and a counted string. The calls that it takes to get
 * there are older than any library that has all of our functions. Returns 0 if it cannot be told.
 */
static int find_version(void)
{
    static const char empty[8] = "\0asm\1\0\0";
    struct wasm_module *module;
    struct wasm_bytes file;
    if (wasmtime_module_new(wasmtime_engine, empty, sizeof(empty), &module) ||
        wasmtime_module_serialize(module, &file) || file.size < sizeof(Elf64_Ehdr) ||
        memcmp(file.data, ELFMAG, SELFMAG) != 0)
        return 0;

    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file.data;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file.data + header->e_shoff);
    const char *names = file.data + sections[header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const char *stamp = file.data + section->sh_offset;
        if (strcmp(names + section->sh_name, ".wasmtime.engine") == 0 && stamp[0] == 0) {
            char version[8];
            snprintf(version, sizeof(version), "%.*s", (unsigned char)stamp[1], stamp + 2);
            return (int)strtol(version, NULL, 10);
        }
    }
    return 0;
}

static bool may_make_code(void)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool allowed = mprotect(page, 1, PROT_READ | PROT_EXEC) == 0;
    munmap(page, 1);
    return allowed;
}

static int refuse(struct outcome *outcome, const char *path, const char *fault)
{
    outcome->code = ENODEV;
    snprintf(outcome->text, sizeof(outcome->text), "%.300s %s; " WASMTIME_CURE, path, fault);
    return -ENODEV;
}

int wasmtime_load(const char *path, struct outcome *outcome)
{
    char fault[300];
    if (!may_make_code())
        return outcome_fail(outcome, EPERM, "the wasm tier may not make code here",
                            "under systemd, set MemoryDenyWriteExecute=no");
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *said = dlerror(), *reason = strrchr(said, ':');
        snprintf(fault, sizeof(fault), "cannot be loaded (%.200s)", reason ? reason + 2 : said);
        return refuse(outcome, path, fault);
    }
    const char *missing = find_functions(library);
    if (missing) {
        snprintf(fault, sizeof(fault), "is no Wasmtime that mayfly knows, as it has no %s",
                 missing);
        return refuse(outcome, path, fault);
    }

    wasmtime_engine = make_engine();
    int version = find_version();
    if (version >= WASMTIME_OLDEST && version <= WASMTIME_NEWEST)
        return version;
    snprintf(fault, sizeof(fault), "is Wasmtime %d, and mayfly knows %d to %d", version,
             WASMTIME_OLDEST, WASMTIME_NEWEST);
    return refuse(outcome, path, version ? fault : "does not say which version of Wasmtime it is");
}
