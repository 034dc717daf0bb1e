/* Says what this host can do, and how to fix what it cannot. */
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

#include "accel.h"
#include "descriptors.h"
#include "disks.h"
#include "paths.h"
#include "sandbox.h"
#include "spawn.h"
#include "tier.h"

#define LEAST_FREE_BYTES (UINT64_C(256) << 20)
#define JAIL_TIMEOUT_MS  60000

/* Each check words its finding as a message, whether good or bad, and returns whether it is good.
 */
#define good(...) (error_set(__VA_ARGS__), true)
#define bad(...)  (error_set(__VA_ARGS__), false)

/* Confinement cannot be foretold, so one sandbox is started, and its monitor says what it got. */
struct trial {
    bool made;
    int error;
    uint32_t layers;
    bool emulated;
    char message[ERROR_MAX];
};

static bool try_sandbox(struct trial *trial)
{
    if (!trial->made) {
        mayfly_sandbox *sandbox;
        struct mayfly_options options = {
            .size = sizeof(options), .accel = MAYFLY_ACCEL_AUTO, .tier = MAYFLY_TIER_MICROVM};
        trial->made = true;
        trial->error = mayfly_create(&options, &sandbox);
        trial->layers = trial->error ? 0 : sandbox->monitor.layers;
        trial->emulated = !trial->error && sandbox->shape.accel == MAYFLY_ACCEL_EMULATED;
        snprintf(trial->message, sizeof(trial->message), "%s", mayfly_error());
        mayfly_destroy(sandbox);
    }
    return !trial->error || bad("unknown, as no sandbox starts: %s", trial->message);
}

static bool check_kvm(struct trial *trial)
{
    (void)trial;
    return tier_microvm.probe() == 0;
}

static bool check_gvisor(struct trial *trial)
{
    (void)trial;
    return tier_gvisor.probe() == 0;
}

static bool check_container(struct trial *trial)
{
    (void)trial;
    return tier_container.probe() == 0;
}

static bool check_wasm(struct trial *trial)
{
    (void)trial;
    return tier_wasm.probe() == 0;
}

static bool has_parts(const char *const *names)
{
    char path[PATH_MAX];
    for (; *names; names++) {
        if (path_in_place(MAYFLY_INSTALLED, *names, path))
            return false;
        if (access(path, R_OK) < 0)
            return bad("%s is missing; run `make`", path);
    }
    return true;
}

static bool check_parts(struct trial *trial)
{
    (void)trial;
    char path[PATH_MAX];
    return has_parts((const char *[]){"mayfly-vmm", "vmlinux", "initramfs", NULL}) &&
           path_in_place(MAYFLY_INSTALLED, NULL, path) == 0 && good("installed in %s", path);
}

/* Bubblewrap may be installed and still be refused its namespaces. */
static bool can_jail(const char *qemu)
{
    char bwrap[PATH_MAX], said[200];
    if (!spawn_find("bwrap", bwrap))
        return bad("QEMU would run outside a jail; install bubblewrap");
    const char *argv[] = {bwrap, "--unshare-all", "--ro-bind", "/", "/", qemu, "-version", NULL};
    if (spawn_and_wait(argv, -1, JAIL_TIMEOUT_MS, said, sizeof(said)))
        return false;
    return strncmp(said, "QEMU", strlen("QEMU")) == 0 ||
           bad("QEMU would run outside a jail (%s); let bubblewrap create user namespaces", said);
}

/* One that is running keeps the jail that it started with, and its log has any warning. */
static bool no_daemon_warned(void)
{
    char runtime[PATH_MAX], path[PATH_MAX];
    if (path_of_runtime(runtime) || path_format(path, "%s/emuhost.sock", runtime))
        return false;
    if (access(path, F_OK) < 0)
        return true;
    FILE *log = path_format(path, "%s/emuhost.log", runtime) ? NULL : fopen(path, "re");
    if (!log)
        return bad("an emulated host is running, and its log cannot be read: %s", path);

    bool warned = false;
    for (char line[ERROR_MAX]; !warned && fgets(line, sizeof(line), log);)
        warned = strstr(line, "confines QEMU");
    fclose(log);
    return !warned || bad("the emulated host that is running has QEMU outside a jail; end it with "
                          "`mayfly-emuhost --stop %s`",
                          runtime);
}

static bool check_emulator(struct trial *trial)
{
    (void)trial;
    char qemu[PATH_MAX];
    if (!ARCH_HAS_EMULATED_HOST)
        return bad(NO_EMULATED_HOST " to fall back on");
    if (!has_parts(
            (const char *[]){"mayfly-emuhost", "emuhost-vmlinux", "emuhost-initramfs", NULL}))
        return false;
    if (!spawn_find("qemu-system-x86_64", qemu))
        return bad("there is no QEMU to fall back on; install qemu-system-x86");
    return can_jail(qemu) && no_daemon_warned() &&
           good("the emulated host is there to fall back on; it is slow, and no security boundary");
}

static bool check_image(struct trial *trial)
{
    (void)trial;
    SCOPED int image = disk_open_image("default");
    if (image == -ENOENT)
        return bad("the default image is missing; run `mayfly image build default`");
    return image >= 0 && good("the default image is built");
}

static bool check_cache(struct trial *trial)
{
    (void)trial;
    char path[PATH_MAX];
    struct statvfs space;
    if (path_of_cache(path))
        return false;
    if (access(path, W_OK) < 0 || statvfs(path, &space) < 0)
        return bad("%s cannot be written; set MAYFLY_CACHE_DIR", path);
    unsigned long long free_bytes = (unsigned long long)space.f_bavail * space.f_frsize;
    if (free_bytes < LEAST_FREE_BYTES)
        return bad("%s has %llu MiB free; make room, or set MAYFLY_CACHE_DIR", path,
                   free_bytes >> 20);
    return good("%s has %llu MiB free", path, free_bytes >> 20);
}

/* Layers that were found on the emulated host say nothing about this one. */
static const char *where(const struct trial *trial)
{
    return trial->emulated ? ", on the emulated host" : "";
}

static bool check_seccomp(struct trial *trial)
{
    return try_sandbox(trial) && good("a monitor started under its filters%s", where(trial));
}

static bool check_namespaces(struct trial *trial)
{
    if (!try_sandbox(trial))
        return false;
    if (trial->layers & JAIL_NAMESPACES)
        return good("monitors get an empty root, in namespaces of their own%s", where(trial));
    return bad(
        "monitors keep the host's root; allow user namespaces and mounts in them (see the sysctls "
        "user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns)");
}

static bool check_landlock(struct trial *trial)
{
    if (!try_sandbox(trial))
        return false;
    if (trial->layers & JAIL_LANDLOCK)
        return good("monitors are denied every path%s", where(trial));
    return bad("monitors run without it; use Linux 5.13 or later, with landlock in its lsm= list");
}

static bool check_cgroup(struct trial *trial)
{
    char parent[PATH_MAX];
    if (!try_sandbox(trial))
        return false;
    if (trial->emulated)
        return bad("monitors on the emulated host get none, and share its CPUs and memory");
    return host_cgroup_find_parent(parent) > 0 && good("each monitor gets one in %s", parent);
}

int mayfly_examine(const char *subject, mayfly_finding_fn *found, void *context)
{
    static const struct {
        const char *subject;
        bool (*passes)(struct trial *trial);
    } checks[] = {
        {"kvm", check_kvm},
        {"emulator", check_emulator},
        {"parts", check_parts},
        {"image", check_image},
        {"cache", check_cache},
        {"seccomp", check_seccomp},
        {"namespaces", check_namespaces},
        {"landlock", check_landlock},
        {"cgroup", check_cgroup},
        {"gvisor", check_gvisor},
        {"container", check_container},
        {"wasm", check_wasm},
    };
    struct trial trial = {0};
    int examined = 0, failed = 0;
    for (size_t i = 0; i < sizeof(checks) / sizeof(checks[0]); i++) {
        if (subject && strcasecmp(subject, checks[i].subject) != 0)
            continue;
        bool ok = checks[i].passes(&trial);
        char detail[ERROR_MAX];
        snprintf(detail, sizeof(detail), "%s", mayfly_error());
        if (found)
            found(context, &(struct mayfly_finding){checks[i].subject, ok, detail});
        examined++;
        failed += !ok;
    }
    return examined ? failed : fail(EINVAL, "there is no subject called %.40s", subject);
}
