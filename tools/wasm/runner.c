/* Confines itself, and only then reads, compiles and runs a module. It frees nothing. */
#include "runner.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ending.h"
#include "filter.h"
#include "jail.h"
#include "tree.h"
#include "wasi.h"

#define LINE_SIZE          400
#define THREAD_STACK_BYTES "524288"

/* --- Wasmtime's words, which run to many lines: a heading, perhaps a backtrace, and causes --- */

static void last_line_of(struct wasm_bytes text, char line[LINE_SIZE])
{
    while (text.size > 0 && (text.data[text.size - 1] == '\n' || !text.data[text.size - 1]))
        text.size--;
    const char *newline = memrchr(text.data, '\n', text.size), *end = text.data + text.size;
    const char *start = newline ? newline + 1 : text.data;
    while (newline && start < end && strchr(" 0123456789:", *start))
        start++;
    snprintf(line, LINE_SIZE, "%.*s", (int)(end - start), start);
}

static void cause_of(const struct wasm_error *error, char cause[LINE_SIZE])
{
    struct wasm_bytes text;
    wasmtime_error_message(error, &text);
    last_line_of(text, cause);
}

_Noreturn static void refuse(const char *path, const char *reason)
{
    end_command(NEVER_STARTED, CANNOT_EXECUTE, "%.600s: %s", path, reason);
}

_Noreturn static void refuse_for(const char *path, const struct wasm_error *error)
{
    char cause[LINE_SIZE];
    cause_of(error, cause);
    refuse(path, cause);
}

/* What would have ended a native program that did the same. */
static int signal_for(const struct wasm_trap *trap)
{
    uint8_t code;
    if (!wasmtime_trap_code(trap, &code))
        return SIGABRT;
    if (code == WASM_TRAP_STACK_OVERFLOW || code == WASM_TRAP_OUT_OF_BOUNDS)
        return SIGSEGV;
    if (code == WASM_TRAP_INTEGER_OVERFLOW || code == WASM_TRAP_DIVISION_BY_ZERO)
        return SIGFPE;
    return SIGABRT;
}

_Noreturn static void end_by_trap(const struct wasm_trap *trap)
{
    char cause[LINE_SIZE];
    struct wasm_bytes text;
    wasm_trap_message(trap, &text);
    last_line_of(text, cause);
    end_command(ENDED_BY_SIGNAL, signal_for(trap), "%s", cause);
}

/* --- The module --- */

/* It is copied, not mapped, or another command could change it after it has been validated. */
static struct wasm_bytes read_module(const char *path)
{
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 && (errno == ENOENT || errno == ENOTDIR))
        end_command(
            NEVER_STARTED, NOT_FOUND,
            "%.600s: not found in the sandbox, which has only the modules that are copied in",
            path);
    if (file < 0 || fstat(file, &status) < 0)
        refuse(path, strerror(errno));

    struct wasm_bytes bytes = {0, malloc(status.st_size + 1)};
    if (!bytes.data)
        end_for_lack_of_memory();
    for (ssize_t got; (got = read(file, bytes.data + bytes.size, status.st_size - bytes.size));) {
        if (got < 0)
            refuse(path, strerror(errno));
        bytes.size += got;
    }
    close(file);
    return bytes;
}

static struct wasm_module *compile(const char *path)
{
    const size_t header_size = 8, layer_at = 6;
    struct wasm_bytes bytes = read_module(path);
    if (bytes.size < header_size || memcmp(bytes.data, "\0asm", 4) != 0)
        refuse(path, "it is not a WebAssembly module, and the wasm tier runs nothing else");
    if (bytes.data[layer_at] != 0)
        refuse(path, "it is a component; build a module for WASI preview 1 (wasm32-wasip1)");

    struct wasm_module *module;
    const struct wasm_error *error =
        wasmtime_module_new(wasmtime_engine, bytes.data, bytes.size, &module);
    if (error)
        refuse_for(path, error);
    free(bytes.data);
    jail_refund_free_heap();
    return module;
}

static struct wasm_handle find_start(const char *path, struct wasm_context *context,
                                     const struct wasm_handle *instance)
{
    struct wasm_export start;
    if (!wasmtime_instance_export_get(context, instance, "_start", strlen("_start"), &start) ||
        start.kind != WASM_EXPORT_FUNCTION)
        refuse(path, "it is not a WASI command, as it exports no function _start");
    const struct wasm_function_type *type = wasmtime_func_type(context, &start.function);
    if (wasm_functype_params(type)->size > 0 || wasm_functype_results(type)->size > 0)
        refuse(path, "it is not a WASI command, as its _start takes or returns a value");
    return start.function;
}

_Noreturn static void run(const struct command *command, const char *directory)
{
    const char *path = command->argv[0];
    struct wasm_module *module = compile(path);
    struct wasm_context *context =
        wasmtime_store_context(wasmtime_store_new(wasmtime_engine, NULL, NULL));

    struct wasm_handle instance;
    struct wasm_trap *trap = NULL;
    const struct wasm_error *error;
    if ((error = wasmtime_context_set_wasi(context, wasi_describe(command, directory))) ||
        (error = wasmtime_linker_instantiate(wasi_link(), context, module, &instance, &trap)))
        refuse_for(path, error);
    if (trap)
        end_by_trap(trap);

    struct wasm_handle start = find_start(path, context, &instance);
    if ((error = wasmtime_func_call(context, &start, NULL, 0, NULL, 0, &trap))) {
        char cause[LINE_SIZE];
        cause_of(error, cause);
        end_command(ENDED_BY_SIGNAL, SIGABRT, "wasm trap: %s", cause);
    }
    if (trap)
        end_by_trap(trap);
    end_with_status(0);
}

/* --- The process --- */

/* Those that are given are all above SUPERVISOR_FD. */
static void take_descriptors(const int descriptors[4])
{
    char go;
    for (int fd = 0; fd <= SUPERVISOR_FD; fd++) {
        if (dup2(descriptors[fd], fd) < 0)
            _exit(CANNOT_PREPARE);
    }
    closefrom(SUPERVISOR_FD + 1);
    if (read(SUPERVISOR_FD, &go, 1) != 1)
        _exit(CANNOT_PREPARE);
}

void runner_become(const struct command *command, uint64_t memory_bytes, const int descriptors[4])
{
    take_descriptors(descriptors);
    char directory[PATH_MAX];
    const char *wanted = *command->directory ? command->directory : "/";
    if (make_path(wanted, 0755) < 0 || chdir(wanted) < 0 || !getcwd(directory, sizeof(directory)))
        end_command(NEVER_STARTED, CANNOT_PREPARE, "%.600s: %m", wanted);

    /* Or the limit would pay for a heap and a large stack for each of the host's CPUs. */
    mallopt(M_ARENA_MAX, 1);
    clearenv();
    setenv("TOKIO_WORKER_THREADS", "1", 1);
    setenv("RUST_MIN_STACK", THREAD_STACK_BYTES, 1);

    struct outcome outcome;
    if (jail_runner(memory_bytes, &outcome) || filter_install(&outcome))
        end_command(NEVER_STARTED, CANNOT_PREPARE, "%s", outcome.text);
    run(command, directory);
}
