/* Turns a command into what WASI offers a module. */
#include "wasi.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "ending.h"

static size_t count_of(const char *const *strings)
{
    size_t count = 0;
    while (strings[count])
        count++;
    return count;
}

struct variables {
    const char **names, **values;
    size_t count;
};

/* WASI would pass on two settings of one name, and a libc would find the first. */
static void set_variable(struct variables *variables, const char *name, const char *value)
{
    size_t i = 0;
    while (i < variables->count && strcmp(variables->names[i], name) != 0)
        i++;
    variables->names[i] = name;
    variables->values[i] = value;
    variables->count += i == variables->count;
}

static void give_environment(struct wasi_config *config, const struct command *command,
                             const char *directory)
{
    size_t most = count_of(command->env) + 1;
    const char **room = calloc(2 * most, sizeof(*room));
    if (!room)
        end_for_lack_of_memory();
    struct variables variables = {room, room + most, 0};
    if (*command->directory)
        set_variable(&variables, "PWD", directory);

    /* The settings are split where they lie, which is in this process's copy of the request. */
    for (const char *const *setting = command->env; *setting; setting++) {
        char *value = (char *)*setting;
        const char *name = strsep(&value, "=");
        set_variable(&variables, name, value ? value : "");
    }
    if (!wasi_config_set_env(config, variables.count, variables.names, variables.values))
        end_command(NEVER_STARTED, CANNOT_PREPARE, "a module's variables must be UTF-8");
    free(room);
}

static void give_directory(struct wasi_config *config, const char *path, const char *name)
{
    if (!wasi_config_preopen_dir(config, path, name, true))
        end_command(NEVER_STARTED, CANNOT_PREPARE,
                    "%.600s: a module cannot be given this directory; is its name UTF-8?", path);
}

/*
 * WASI has no working directory. A module is given directories by name, and its libc picks the
 * longest name that a path starts with, to which "/x" and "x" are the same. So the working
 * directory is given as ".", and the root's directories each by its own name, unless that would
 * hide something in the working directory.
 */
static void give_directories(struct wasi_config *config, const char *directory)
{
    if (strcmp(directory, "/") == 0) {
        give_directory(config, "/", "/");
        return;
    }
    give_directory(config, directory, ".");
    give_directory(config, directory, directory);

    DIR *root = opendir("/");
    if (!root)
        end_command(NEVER_STARTED, CANNOT_PREPARE, "/: %m");
    for (const struct dirent *child; (child = readdir(root));) {
        struct stat hidden;
        char path[sizeof(child->d_name) + 1];
        snprintf(path, sizeof(path), "/%s", child->d_name);
        if (child->d_type == DT_DIR && strcmp(path, directory) != 0 &&
            lstat(child->d_name, &hidden) < 0)
            give_directory(config, path, path);
    }
    closedir(root);
}

struct wasi_config *wasi_describe(const struct command *command, const char *directory)
{
    struct wasi_config *config = wasi_config_new();
    wasi_config_inherit_stdin(config);
    wasi_config_inherit_stdout(config);
    wasi_config_inherit_stderr(config);
    if (!wasi_config_set_argv(config, count_of(command->argv), command->argv))
        end_command(NEVER_STARTED, CANNOT_PREPARE, "a module's arguments must be UTF-8");
    give_environment(config, command, directory);
    give_directories(config, directory);
    return config;
}

/* Wasmtime's own refuses a status above 125, which the other tiers allow. */
static struct wasm_trap *proc_exit(void *data, struct wasm_caller *caller, int32_t *arguments,
                                   size_t count)
{
    (void)data, (void)caller, (void)count;
    end_with_status(arguments[0]);
}

struct wasm_linker *wasi_link(void)
{
    static const char module[] = "wasi_snapshot_preview1", name[] = "proc_exit";
    struct wasm_value_types parameters, results;
    wasm_valtype_vec_new(&parameters, 1,
                         (struct wasm_value_type *[]){wasm_valtype_new(WASM_TYPE_I32)});
    wasm_valtype_vec_new_empty(&results);

    struct wasm_linker *linker = wasmtime_linker_new(wasmtime_engine);
    wasmtime_linker_allow_shadowing(linker, true);
    if (wasmtime_linker_define_wasi(linker) ||
        wasmtime_linker_define_func_unchecked(linker, module, strlen(module), name, strlen(name),
                                              wasm_functype_new(&parameters, &results), proc_exit,
                                              NULL, NULL))
        end_command(NEVER_STARTED, CANNOT_PREPARE, "this Wasmtime cannot provide WASI");
    return linker;
}
