/* The part of Wasmtime's C API that is used. Its own headers are not needed to build. */
#ifndef MAYFLY_WASM_WASMTIME_H
#define MAYFLY_WASM_WASMTIME_H

#include "messages.h"

struct wasi_config;
struct wasm_caller;
struct wasm_config;
struct wasm_context;
struct wasm_engine;
struct wasm_error;
struct wasm_function_type;
struct wasm_linker;
struct wasm_module;
struct wasm_store;
struct wasm_trap;
struct wasm_value_type;

struct wasm_bytes {
    size_t size;
    char *data;
};

struct wasm_value_types {
    size_t size;
    struct wasm_value_type **data;
};

/* An instance or a function. Only Wasmtime looks inside. */
struct wasm_handle {
    uint64_t words[2];
};

struct wasm_export {
    uint8_t kind;
    union {
        struct wasm_handle function;
        uint64_t other_kinds[8];
    };
};

enum {
    WASM_EXPORT_FUNCTION = 0,
    WASM_TYPE_I32 = 0,
};

enum {
    WASM_TRAP_STACK_OVERFLOW = 0,
    WASM_TRAP_OUT_OF_BOUNDS = 1,
    WASM_TRAP_INTEGER_OVERFLOW = 6,
    WASM_TRAP_DIVISION_BY_ZERO = 7,
};

/* The arguments are an array of unions, so a first one of type i32 is where they start. */
typedef struct wasm_trap *wasm_callback(void *data, struct wasm_caller *caller, int32_t *arguments,
                                        size_t count);

/* clang-format off */
#define WASMTIME_FUNCTIONS(F) \
    F(wasm_config_new,                          struct wasm_config *, void) \
    F(wasmtime_config_parallel_compilation_set, void, struct wasm_config *, bool) \
    F(wasmtime_config_memory_init_cow_set,      void, struct wasm_config *, bool) \
    F(wasm_engine_new_with_config,              struct wasm_engine *, struct wasm_config *) \
    F(wasmtime_module_new,                      struct wasm_error *, struct wasm_engine *, const void *, size_t, struct wasm_module **) \
    F(wasmtime_module_serialize,                struct wasm_error *, struct wasm_module *, struct wasm_bytes *) \
    F(wasmtime_store_new,                       struct wasm_store *, struct wasm_engine *, void *, void (*)(void *)) \
    F(wasmtime_store_context,                   struct wasm_context *, struct wasm_store *) \
    \
    F(wasi_config_new,                          struct wasi_config *, void) \
    F(wasi_config_set_argv,                     bool, struct wasi_config *, size_t, const char *const *) \
    F(wasi_config_set_env,                      bool, struct wasi_config *, size_t, const char **, const char **) \
    F(wasi_config_inherit_stdin,                void, struct wasi_config *) \
    F(wasi_config_inherit_stdout,               void, struct wasi_config *) \
    F(wasi_config_inherit_stderr,               void, struct wasi_config *) \
    F(wasi_config_preopen_dir,                  bool, struct wasi_config *, const char *, const char *, bool) \
    F(wasmtime_context_set_wasi,                struct wasm_error *, struct wasm_context *, struct wasi_config *) \
    \
    F(wasm_valtype_new,                         struct wasm_value_type *, uint8_t) \
    F(wasm_valtype_vec_new,                     void, struct wasm_value_types *, size_t, struct wasm_value_type **) \
    F(wasm_valtype_vec_new_empty,               void, struct wasm_value_types *) \
    F(wasm_functype_new,                        struct wasm_function_type *, struct wasm_value_types *, struct wasm_value_types *) \
    F(wasm_functype_params,                     const struct wasm_value_types *, const struct wasm_function_type *) \
    F(wasm_functype_results,                    const struct wasm_value_types *, const struct wasm_function_type *) \
    \
    F(wasmtime_linker_new,                      struct wasm_linker *, struct wasm_engine *) \
    F(wasmtime_linker_allow_shadowing,          void, struct wasm_linker *, bool) \
    F(wasmtime_linker_define_wasi,              struct wasm_error *, struct wasm_linker *) \
    F(wasmtime_linker_define_func_unchecked,    struct wasm_error *, struct wasm_linker *, const char *, size_t, const char *, size_t, const struct wasm_function_type *, wasm_callback *, void *, void (*)(void *)) \
    F(wasmtime_linker_instantiate,              struct wasm_error *, struct wasm_linker *, struct wasm_context *, struct wasm_module *, struct wasm_handle *, struct wasm_trap **) \
    F(wasmtime_instance_export_get,             bool, struct wasm_context *, const struct wasm_handle *, const char *, size_t, struct wasm_export *) \
    F(wasmtime_func_type,                       struct wasm_function_type *, struct wasm_context *, const struct wasm_handle *) \
    F(wasmtime_func_call,                       struct wasm_error *, struct wasm_context *, const struct wasm_handle *, const void *, size_t, void *, size_t, struct wasm_trap **) \
    \
    F(wasmtime_error_message,                   void, const struct wasm_error *, struct wasm_bytes *) \
    F(wasm_trap_message,                        void, const struct wasm_trap *, struct wasm_bytes *) \
    F(wasmtime_trap_code,                       bool, const struct wasm_trap *, uint8_t *)
/* clang-format on */

#define WASMTIME_DECLARE(name, result, ...) extern result (*(name))(__VA_ARGS__);
WASMTIME_FUNCTIONS(WASMTIME_DECLARE)

/* It has started no thread and drawn no random number for a module, so it may be forked. */
extern struct wasm_engine *wasmtime_engine;

/* Sets all of the above. Returns the major version, or a negative errno. */
int wasmtime_load(const char *path, struct outcome *outcome);

#endif
