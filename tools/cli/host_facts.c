/* Gathers the facts from lists of what is wanted, so no name or serial number can stray in. */
#include "host_facts.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "mayfly.h"
#include "result_json.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* What follows `label` on the first line that begins with it and a separator, or else null. */
static json_t *value_in(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    const char *value = NULL;
    for (size_t room = 0; file && !value && getline(&line, &room, file) > 0;) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        char *rest = line + strlen(label);
        rest += strspn(rest, " \t");
        if (*label && *rest != ':' && *rest != '=')
            continue;
        rest += strspn(rest, ":= \"");
        rest[strcspn(rest, "\"\n")] = '\0';
        value = rest;
    }
    json_t *found = json_text(value);
    free(line);
    if (file)
        fclose(file);
    return found;
}

static void set_if_known(json_t *object, const char *key, json_t *value)
{
    if (!json_is_null(value))
        json_object_set_new(object, key, value);
}

/* x86-64 has the first row's, and arm64 the second's. */
static json_t *processor(void)
{
    /* clang-format off */
    static const char *const labels[] = {
        "model name", "vendor_id", "cpu family", "model", "stepping", "microcode", "address sizes", "flags",
        "CPU implementer", "CPU part", "CPU variant", "CPU revision", "Features",
    };
    /* clang-format on */
    json_t *facts = json_object();
    for (size_t i = 0; i < COUNT(labels); i++)
        set_if_known(facts, labels[i], value_in("/proc/cpuinfo", labels[i]));
    return facts;
}

/* Each is named as on the kernel's command line: kvm_intel.ept. */
static json_t *kvm_parameters(void)
{
    json_t *facts = json_object();
    glob_t files = {0};
    glob("/sys/module/kvm*/parameters/*", 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i], *module = path + strlen("/sys/module/");
        char key[200];
        snprintf(key, sizeof(key), "%.*s.%s", (int)strcspn(module, "/"), module,
                 strrchr(path, '/') + 1);
        set_if_known(facts, key, value_in(path, ""));
    }
    globfree(&files);
    return facts;
}

json_t *host_facts(void)
{
    struct utsname system = {0};
    uname(&system);
    return json_pack(
        "{s:s, s:o, s:o, s:o, s:I, s:I, s:o, s:o, s:o}", "mayfly", MAYFLY_VERSION, "system",
        value_in("/etc/os-release", "PRETTY_NAME"), "kernel", json_text(system.release),
        "architecture", json_text(system.machine), "page_size", (json_int_t)getpagesize(), "cpus",
        (json_int_t)sysconf(_SC_NPROCESSORS_ONLN), "clocksource",
        value_in("/sys/devices/system/clocksource/clocksource0/current_clocksource", ""),
        "processor", processor(), "kvm_parameters", kvm_parameters());
}

/* --- Messages, which may name any of mayfly's directories --- */

struct directory {
    const char *name, *path;
};

static const struct directory *longest_at(const char *text, const struct directory *directories,
                                          size_t count)
{
    const struct directory *longest = NULL;
    for (const struct directory *each = directories; each < directories + count; each++) {
        size_t length = each->path ? strlen(each->path) : 0;
        if (length > 1 && strncmp(text, each->path, length) == 0 &&
            (!longest || length > strlen(longest->path)))
            longest = each;
    }
    return longest;
}

char *fit_for_public(const char *text)
{
    struct directory directories[] = {
        {.name = "MAYFLY_LIBEXEC_DIR"}, {.name = "MAYFLY_DATA_DIR"}, {.name = "MAYFLY_CACHE_DIR"},
        {.name = "MAYFLY_RUNTIME_DIR"}, {.name = "MAYFLY_CGROUP"},   {.name = "XDG_DATA_HOME"},
        {.name = "XDG_CACHE_HOME"},     {.name = "XDG_RUNTIME_DIR"}, {.name = "HOME"},
    };
    for (size_t i = 0; i < COUNT(directories); i++)
        directories[i].path = getenv(directories[i].name);
    char *installed = NULL, *fit = NULL;
    if (mayfly_path(MAYFLY_INSTALLED, NULL, &installed) == 0)
        directories[0].path = installed;

    size_t size;
    FILE *out = open_memstream(&fit, &size);
    if (!out)
        abort();
    while (*text) {
        const struct directory *found = longest_at(text, directories, COUNT(directories));
        if (found)
            fprintf(out, "$%s", found->name);
        else
            fputc((unsigned char)*text < ' ' || *text == '\x7f' ? ' ' : *text, out);
        text += found ? strlen(found->path) : 1;
    }
    fclose(out);
    free(installed);
    return fit;
}
