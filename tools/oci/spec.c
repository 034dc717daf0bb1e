/* Both tiers get every namespace, no device of the host's but the harmless ones, and no mount of
 * its. */
#include "spec.h"

#include <jansson.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "bundle.h"
#include "error.h"
#include "host_limits.h"
#include "oci.h"

#define OPEN_FILES    65536
#define HOST_TASKS    16384
#define CPU_PERIOD_US 100000

/* For gVisor's own kernel, and for what a payload takes before init notices. */
#define GVISOR_ALLOWANCE(guest) ((UINT64_C(192) << 20) + (guest) / 4)

/* clang-format off */
static const struct {
    const char *destination, *type, *options;
} mounts[] = {
    {"/proc",       "proc",   "nosuid nodev noexec"},
    {"/sys",        "sysfs",  "nosuid nodev noexec ro"},
    {"/dev",        "tmpfs",  "nosuid mode=0755 size=1m"},
    {"/dev/pts",    "devpts", "nosuid noexec newinstance mode=0620 gid=5 ptmxmode=0666 max=512"},
    {"/dev/shm",    "tmpfs",  "nosuid nodev mode=1777"},
    {"/dev/mqueue", "mqueue", "nosuid nodev noexec"},
    {SPOOL_PATH,    "tmpfs",  "nosuid nodev noexec mode=0711"},
};
/* clang-format on */

/*
 * The first are a payload's, as guest-init/privilege.c has them. The last two are init's: one for
 * its network, and one that it gives up once it has installed its filter.
 */
#define CAPABILITIES                                                                               \
    "CAP_CHOWN CAP_DAC_OVERRIDE CAP_FOWNER CAP_FSETID CAP_KILL CAP_SETGID CAP_SETUID CAP_SETPCAP " \
    "CAP_NET_BIND_SERVICE CAP_NET_RAW CAP_SYS_CHROOT CAP_AUDIT_WRITE CAP_SETFCAP "                 \
    "CAP_NET_ADMIN CAP_SYS_ADMIN"

/* An array of the words that single spaces separate. */
static json_t *json_words(const char *text)
{
    json_t *list = json_array();
    for (size_t length; (length = strcspn(text, " ")); text += length + (text[length] == ' '))
        json_array_append_new(list, json_stringn(text, length));
    return list;
}

static json_t *mount_list(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < sizeof(mounts) / sizeof(mounts[0]); i++)
        json_array_append_new(list,
                              json_pack("{s:s, s:s, s:s, s:o}", "destination",
                                        mounts[i].destination, "type", mounts[i].type, "source",
                                        mounts[i].type, "options", json_words(mounts[i].options)));
    return list;
}

static json_t *capabilities(void)
{
    json_t *set = json_words(CAPABILITIES);
    return json_pack("{s:O, s:O, s:o}", "bounding", set, "effective", set, "permitted", set);
}

static json_t *process(void)
{
    struct rlimit ours = {0};
    getrlimit(RLIMIT_NOFILE, &ours);
    json_int_t files = ours.rlim_max < OPEN_FILES ? (json_int_t)ours.rlim_max : OPEN_FILES;
    return json_pack("{s:[s], s:[], s:s, s:{s:i, s:i}, s:o, s:[{s:s, s:I, s:I}, {s:s, s:i, s:i}]}",
                     "args", OCI_INIT, "env", "cwd", "/", "user", "uid", 0, "gid", 0,
                     "capabilities", capabilities(), "rlimits", "type", "RLIMIT_NOFILE", "soft",
                     files, "hard", files, "type", "RLIMIT_CORE", "soft", 0, "hard", 0);
}

/* A host with swap must be able to limit that too, or memory would not be limited at all. */
static json_t *resources(const struct plan *plan)
{
    uint64_t bytes = plan->memory_bytes + (plan->gvisor ? GVISOR_ALLOWANCE(plan->memory_bytes) : 0);
    json_t *memory = json_pack("{s:I}", "limit", (json_int_t)bytes);
    struct sysinfo host;
    if (sysinfo(&host) == 0 && host.totalswap > 0)
        json_object_set_new(memory, "swap", json_integer((json_int_t)bytes));
    return json_pack("{s:o, s:{s:i}, s:{s:I, s:i}, s:[{s:b, s:s}]}", "memory", memory, "pids",
                     "limit", HOST_TASKS, "cpu", "quota", (json_int_t)plan->cpus * CPU_PERIOD_US,
                     "period", CPU_PERIOD_US, "devices", "allow", false, "access", "rwm");
}

static json_t *namespaces(void)
{
    static const char *const types[] = {"user", "pid", "mount", "network", "ipc", "uts", "cgroup"};
    json_t *list = json_array();
    for (size_t i = 0; i < sizeof(types) / sizeof(types[0]); i++)
        json_array_append_new(list, json_pack("{s:s}", "type", types[i]));
    return list;
}

/* What would describe the host, or let its kernel be told something. gVisor's /proc is its own. */
static void hide_the_host(json_t *settings)
{
    json_object_set_new(
        settings, "maskedPaths",
        json_words(
            "/proc/acpi /proc/cmdline /proc/interrupts /proc/kcore /proc/keys /proc/sched_debug "
            "/proc/scsi /proc/timer_list /sys/firmware /sys/devices/virtual/powercap"));
    json_object_set_new(settings, "readonlyPaths",
                        json_words("/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger"));
}

int spec_write(const struct plan *plan, const char *path)
{
    json_t *ids = json_pack("[{s:i, s:I, s:I}]", "containerID", 0, "hostID", (json_int_t)FIRST_ID,
                            "size", (json_int_t)ID_COUNT);
    json_t *settings = json_pack("{s:o, s:O, s:o, s:s, s:o}", "namespaces", namespaces(),
                                 "uidMappings", ids, "gidMappings", ids, "cgroupsPath",
                                 limits_cgroup_path(plan), "resources", resources(plan));
    if (!plan->gvisor)
        hide_the_host(settings);
    json_t *spec = json_pack("{s:s, s:s, s:{s:s}, s:o, s:o, s:o}", "ociVersion", "1.0.2",
                             "hostname", "mayfly", "root", "path", ROOT_NAME, "process", process(),
                             "mounts", mount_list(), "linux", settings);
    int written = spec ? json_dump_file(spec, path, 0) : -1;
    json_decref(spec);
    return written < 0 ? fail_errno("cannot describe the container") : 0;
}
