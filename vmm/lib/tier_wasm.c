/* The WebAssembly tier: WASI modules under Wasmtime, by mayfly-wasm. It has no image or network. */
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "paths.h"
#include "spawn.h"
#include "tier.h"
#include "wasm.h"

#define PROBE_TIMEOUT_MS 60000

/* --- Finding Wasmtime --- */

/* Where its makers' archive or a distribution puts it, and where pip does. */
static const char *const places[] = {
    "lib{,64,/*-linux-gnu}/libwasmtime.so",
    "lib{,64}/python3*/{site,dist}-packages/wasmtime/linux-*/_libwasmtime.so",
};

/* `prefix` may be NULL. It is no pattern, so each of its characters is escaped. */
static bool find_under(const char *prefix, const char *directory, char path[PATH_MAX])
{
    if (!prefix || prefix[0] != '/' || strlen(prefix) >= PATH_MAX / 2)
        return false;
    char escaped[PATH_MAX] = "", pattern[PATH_MAX];
    for (char *end = escaped; *prefix; *end++ = *prefix++) {
        if (*prefix != '/')
            *end++ = '\\';
    }

    bool found = false;
    for (size_t i = 0; i < sizeof(places) / sizeof(places[0]) && !found; i++) {
        glob_t matches = {0};
        found = path_format(pattern, "%s%s/%s", escaped, directory, places[i]) == 0 &&
                glob(pattern, GLOB_BRACE, NULL, &matches) == 0 &&
                path_format(path, "%s", matches.gl_pathv[0]) == 0;
        globfree(&matches);
    }
    return found;
}

static int find(char path[PATH_MAX])
{
    const char *named = secure_getenv("MAYFLY_WASMTIME");
    if (named && *named && !realpath(named, path))
        return fail(ENODEV, "MAYFLY_WASMTIME is %.200s, and there is no such file", named);
    if ((named && *named) || find_under(secure_getenv("VIRTUAL_ENV"), "", path) ||
        find_under(secure_getenv("CONDA_PREFIX"), "", path) ||
        find_under(secure_getenv("HOME"), "/.local", path) || find_under("/usr/local", "", path) ||
        find_under("/usr", "", path))
        return 0;
    return fail(ENODEV, "the wasm tier has no runtime; " WASMTIME_CURE);
}

/* Only loading it tells its version, and that is not done in the caller's process. */
static int probe(void)
{
    char library[PATH_MAX], program[PATH_MAX], said[ERROR_MAX];
    int error;
    if ((error = find(library)) ||
        (error = path_in_place(MAYFLY_INSTALLED, "mayfly-wasm", program)) ||
        (error = spawn_and_wait((const char *[]){program, library, NULL}, -1, PROBE_TIMEOUT_MS,
                                said, sizeof(said))))
        return error;
    if (said[0] == '\0')
        return fail(ENODEV, "%s crashes when it is loaded; " WASMTIME_CURE, library);
    if (said[0] != '+')
        return fail(ENODEV, "%s", said);
    error_set("%s", said + 1);
    return 0;
}

/* --- What it lacks --- */

static int lacks(const char *feature)
{
    return fail(ENOTSUP, "the wasm tier has no %s", feature);
}

static int check_options(const struct mayfly_options *options)
{
    if (options->image)
        return lacks("image; it runs the modules that are copied in");
    if (options->allow && options->allow[0])
        return lacks("network, so no destination can be allowed");
    if (options->disk_bytes)
        return lacks("scratch disk; its files may take half of its memory");
    return options->cpus > 1 ? lacks("use for more CPUs, as a module has one thread") : 0;
}

int tier_check_command(const struct tier *tier, const struct command *command)
{
    if (tier != &tier_wasm)
        return 0;
    if (command->language != LANGUAGE_PROGRAM)
        return lacks("shell and no Python; it runs WASI modules");
    if (command->flags & COMMAND_TERMINAL)
        return lacks("terminals");
    if (command->user && *command->user)
        return lacks("users");
    if (command->ulimit_count)
        return lacks("ulimits");
    return command->pids != DEFAULT_PIDS ? lacks("pids to limit, as a module can start nothing")
                                         : 0;
}

int tier_check_publishing(const struct tier *tier)
{
    return tier == &tier_wasm ? lacks("network, so no port can be published") : 0;
}

static int start(const struct mayfly_options *options, struct shape *shape,
                 mayfly_sandbox **sandbox)
{
    char library[PATH_MAX], memory[24];
    int error;
    if ((error = check_options(options)) || (error = find(library)))
        return error;
    snprintf(memory, sizeof(memory), "%" PRIu64, shape->memory_bytes);
    const char *argv[] = {"mayfly-wasm", library, memory, NULL};
    error = sandbox_new_in(&tier_wasm, shape, argv, (int[]){-1, -1}, sandbox);

    /* A report has too little room for a long path and a cure, and a crash leaves none. */
    if (error == -ENODEV || error == -EPIPE) {
        char reported[ERROR_MAX];
        snprintf(reported, sizeof(reported), "%s", mayfly_error());
        return probe() ? -ENODEV : fail(-error, "%s", reported);
    }
    return error;
}

const struct tier tier_wasm = {"wasm", probe, start};
