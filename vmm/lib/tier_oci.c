/* The gVisor and container tiers: an image and our init under an OCI runtime, by mayfly-oci. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "descriptors.h"
#include "disks.h"
#include "paths.h"
#include "spawn.h"
#include "tier.h"

struct runtime {
    const struct tier *tier;
    const char *variable; /* names another program, or a path */
    const char *programs[2];
    const char *packages;
};

static const struct runtime gvisor = {&tier_gvisor, "MAYFLY_RUNSC", {"runsc"}, "runsc"};
static const struct runtime container = {
    &tier_container, "MAYFLY_RUNC", {"runc", "crun"}, "runc or crun"};

static int find(const struct runtime *runtime, char path[PATH_MAX])
{
    const char *named = secure_getenv(runtime->variable);
    if (named && *named && !spawn_find(named, path))
        return fail(ENODEV, "%s is %.200s, and there is no such program", runtime->variable, named);
    bool found = named && *named;
    for (size_t i = 0; i < 2 && runtime->programs[i] && !found; i++)
        found = spawn_find(runtime->programs[i], path);
    if (!found)
        return fail(ENODEV, "the %s tier has no runtime; install %s", runtime->tier->name,
                    runtime->packages);
    if (geteuid() != 0)
        return fail(EPERM, "the %s tier needs root, to mount the image and to limit its memory",
                    runtime->tier->name);
    error_set("its runtime is %s", path);
    return 0;
}

static int start(const struct runtime *runtime, const struct mayfly_options *options,
                 const struct shape *shape, mayfly_sandbox **sandbox)
{
    char program[PATH_MAX], cache[PATH_MAX], parts[PATH_MAX], parent[PATH_MAX], cpus[12],
        memory[24];
    int error;
    if ((error = find(runtime, program)) || (error = path_of_cache(cache)) ||
        (error = path_in_place(MAYFLY_INSTALLED, NULL, parts)))
        return error;
    int has_parent = host_cgroup_find_parent(parent);
    if (has_parent < 0)
        return has_parent;
    SCOPED int image = disk_open_image(options->image ? options->image : "default");
    if (image < 0)
        return image;
    SCOPED int disk = shape->disk_bytes ? disk_make_scratch(shape->disk_bytes) : -1;
    if (shape->disk_bytes && disk < 0)
        return disk;

    snprintf(cpus, sizeof(cpus), "%" PRIu32, shape->cpus);
    snprintf(memory, sizeof(memory), "%" PRIu64, shape->memory_bytes);
    const char *argv[] = {"mayfly-oci", runtime->tier->name,      program, parts,
                          cache,        has_parent ? parent : "", cpus,    memory,
                          NULL};
    error = sandbox_new_in(runtime->tier, shape, argv, (int[]){image, disk}, sandbox);
    return error ? error : network_start(*sandbox, options->allow);
}

static int probe_gvisor(void)
{
    char path[PATH_MAX];
    return find(&gvisor, path);
}

static int probe_container(void)
{
    char path[PATH_MAX];
    return find(&container, path);
}

static int start_gvisor(const struct mayfly_options *options, struct shape *shape,
                        mayfly_sandbox **sandbox)
{
    return start(&gvisor, options, shape, sandbox);
}

static int start_container(const struct mayfly_options *options, struct shape *shape,
                           mayfly_sandbox **sandbox)
{
    return start(&container, options, shape, sandbox);
}

const struct tier tier_gvisor = {"gvisor", probe_gvisor, start_gvisor};
const struct tier tier_container = {"container", probe_container, start_container};
