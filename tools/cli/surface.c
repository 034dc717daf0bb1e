/* `mayfly surface`: what a guest can reach, and what its monitor can. tools/surface finds it out.
 */
#include <jansson.h>
#include <linux/serial_reg.h>
#include <linux/virtio_mmio.h>
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "flags.h"
#include "say.h"

/* Each table ends with an empty row. */

static const struct rule {
    const char *call, *only;
    bool vcpu, control;
    const char *reason;
} rules[] = {
#include "rules.h"
    {0},
};

static const struct device {
    const char *name;
    json_int_t address;
    int interrupt, queues; /* both 0 for the serial port */
} devices[] = {
#include "surface/devices.h"
    {0},
};

static const struct device_register {
    const char *name;
    int offset;
    bool read, written;
} registers[] = {
#include "surface/registers.h"
    {0},
};

static const struct pair {
    const char *name, *detail;
} in_kernel[] = {
#include "surface/in_kernel.h"
    {0},
};

static const struct pair linked[] = {
#include "surface/linked.h"
    {0},
};

static const struct file {
    const char *path;
    int lines;
} core_files[] = {
#include "surface/core_files.h"
    {0},
};

static const struct file library_files[] = {
#include "surface/library_files.h"
    {0},
};

/* --- As JSON --- */

static void add_once(json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (strcmp(json_string_value(json_array_get(list, i)), name) == 0)
            return;
    }
    json_array_append_new(list, json_string(name));
}

static json_t *gather_rules(json_t *calls, json_t *ioctls)
{
    json_t *list = json_array();
    for (const struct rule *rule = rules; rule->call; rule++) {
        add_once(calls, rule->call);
        if (strcmp(rule->call, "ioctl") == 0)
            add_once(ioctls, rule->only);
        json_array_append_new(
            list, json_pack("{s:s, s:s?, s:[s*, s*], s:s}", "syscall", rule->call, "only",
                            *rule->only ? rule->only : NULL, "threads", rule->vcpu ? "vcpu" : NULL,
                            rule->control ? "control" : NULL, "reason", rule->reason));
    }
    return list;
}

static json_t *gather_registers(const char *prefix)
{
    json_t *list = json_array();
    for (int offset = 0; offset <= VIRTIO_MMIO_CONFIG; offset++) {
        for (const struct device_register *row = registers; row->name; row++) {
            if (row->offset != offset || strncmp(row->name, prefix, strlen(prefix)) != 0)
                continue;
            const char *access = !row->written ? "r" : row->read ? "rw" : "w";
            json_array_append_new(list,
                                  json_pack("{s:s, s:i, s:s}", "name", row->name + strlen(prefix),
                                            "offset", offset, "access", access));
        }
    }
    return list;
}

static json_t *gather_devices(void)
{
    json_t *list = json_array();
    for (const struct device *device = devices; device->name; device++) {
        json_t *interrupt = device->interrupt ? json_integer(device->interrupt) : json_null();
        json_array_append_new(
            list,
            json_pack("{s:s, s:I, s:o, s:i, s:o}", "name", device->name, "address", device->address,
                      "interrupt", interrupt, "queues", device->queues, "registers",
                      gather_registers(device->queues ? "VIRTIO_MMIO_" : "UART_")));
    }
    return list;
}

static json_t *gather_in_kernel(void)
{
    json_t *object = json_object();
    for (const struct pair *part = in_kernel; part->name; part++)
        json_object_set_new(object, part->name, json_string(part->detail));
    return object;
}

static json_t *gather_linked(void)
{
    json_t *object = json_object();
    for (const struct pair *function = linked; function->name; function++) {
        if (!json_object_get(object, function->name))
            json_object_set_new(object, function->name, json_array());
        add_once(json_object_get(object, function->name), function->detail);
    }
    return object;
}

static json_t *gather_files(const struct file *file)
{
    json_t *object = json_object();
    for (; file->path; file++)
        json_object_set_new(object, file->path, json_integer(file->lines));
    return object;
}

static int lines_in(const struct file *file)
{
    int total = 0;
    for (; file->path; file++)
        total += file->lines;
    return total;
}

static json_t *gather(void)
{
    json_t *calls = json_array(), *ioctls = json_array(), *surface = json_object();
    json_object_set_new(surface, "syscalls", calls);
    json_object_set_new(surface, "ioctls", ioctls);
    json_object_set_new(surface, "rules", gather_rules(calls, ioctls));
    json_object_set_new(surface, "devices", gather_devices());
    json_object_set_new(surface, "in_kernel", gather_in_kernel());
    json_object_set_new(surface, "core_lines", json_integer(lines_in(core_files)));
    json_object_set_new(surface, "core_files", gather_files(core_files));
    json_object_set_new(surface, "not_counted", gather_linked());
    json_object_set_new(surface, "library_lines", json_integer(lines_in(library_files)));
    json_object_set_new(surface, "library_files", gather_files(library_files));
    return surface;
}

/* --- As text --- */

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_rules(const json_t *surface)
{
    printf("Once its guest runs, the monitor may make %zu system calls, with %zu ioctl requests\n",
           json_array_size(json_object_get(surface, "syscalls")),
           json_array_size(json_object_get(surface, "ioctls")));
    printf("  %-14s%-26s%-9s%s\n", "CALL", "ONLY", "THREADS", "TO");
    for (const struct rule *rule = rules; rule->call; rule++) {
        const char *threads = !rule->control ? "vcpu" : rule->vcpu ? "both" : "control";
        printf("  %-14s%-26s%-9s%s\n", rule->call, rule->only, threads, rule->reason);
    }
}

static void print_registers(const char *title, const json_t *list)
{
    printf("\n%s\n", title);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *row = json_array_get(list, i);
        printf("  0x%03llx %-3s%s\n", json_integer_value(json_object_get(row, "offset")),
               text_of(row, "access"), text_of(row, "name"));
    }
}

static void print_devices(const json_t *surface)
{
    printf("\nA guest can reach these devices in the monitor, of which the last needs --disk\n");
    for (const struct device *device = devices; device->name; device++) {
        printf("  %-14s%#llx", device->name, device->address);
        if (device->queues)
            printf("  interrupt %d, %d queue%s", device->interrupt, device->queues,
                   device->queues == 1 ? "" : "s");
        putchar('\n');
    }
    const json_t *list = json_object_get(surface, "devices");
    print_registers("The serial port's registers",
                    json_object_get(json_array_get(list, 0), "registers"));
    print_registers("Each virtio device's registers",
                    json_object_get(json_array_get(list, 1), "registers"));

    printf("\nKVM emulates these for it in the host's kernel\n");
    for (const struct pair *part = in_kernel; part->name; part++)
        printf("  %-36s%s\n", part->name, part->detail);
}

static void print_lines(const json_t *surface)
{
    printf("\nLines of C, without blank lines and comments\n");
    printf("  %5d  the trusted core: the %zu sources and headers of mayfly-vmm\n",
           lines_in(core_files), json_object_size(json_object_get(surface, "core_files")));
    printf("  %5d  the library's guest-facing code: %zu files, which run in the caller\n",
           lines_in(library_files), json_object_size(json_object_get(surface, "library_files")));

    printf("\nLinked into mayfly-vmm, and not counted\n");
    const char *library;
    json_t *functions;
    json_object_foreach(json_object_get(surface, "not_counted"), library, functions)
        printf("  %-8s%zu public functions\n", library, json_array_size(functions));
    printf("  and the compiled form of the first table\n");
}

int command_surface(char **argv)
{
    static const struct flag flags[] = {
        {0, "json", NULL, take_switch, 0, "Print one JSON object, which also lists every file"},
        {0},
    };
    bool json = false;
    int status = flags_parse(&argv,
                             "usage: mayfly surface [--json]\n\n"
                             "Prints this build's attack surface. docs/security.md explains it.",
                             (struct flag_group[]){{flags, &json}, {0}});
    if (status >= 0)
        return status;
    if (*argv)
        return say("surface takes no argument such as \"%.100s\"", *argv);

    json_t *surface = gather();
    if (json) {
        json_dumpf(surface, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        print_rules(surface);
        print_devices(surface);
        print_lines(surface);
    }
    json_decref(surface);
    return 0;
}
