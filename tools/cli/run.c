/* `mayfly run`: one sandbox, one command, and the command's exit status. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attach.h"
#include "commands.h"
#include "module.h"
#include "output.h"
#include "parts.h"
#include "result_json.h"
#include "say.h"
#include "values.h"

#define MODULE_DIRECTORY "/.mayfly"

struct run {
    struct sandbox_settings sandbox;
    struct command_settings command;
    char **argv;
    struct strings copies_in, copies_out;
    bool remove;
};

static const char *take_copy(const char *value, void *field)
{
    if (!strchr(value, ':') || value[0] == ':' || value[strlen(value) - 1] == ':')
        return "two paths with a colon between them";
    return take_strings(value, field);
}

/* clang-format off */
static const struct flag run_flags[] = {
    {0, "copy-in",  "HOST:GUEST", take_copy,   offsetof(struct run, copies_in),  "Copy a file or a tree in first"},
    {0, "copy-out", "GUEST:HOST", take_copy,   offsetof(struct run, copies_out), "Copy one out afterwards"},
    {0, "rm",       NULL,         take_switch, offsetof(struct run, remove),     NULL}, /* it always is */
    {0},
};
/* clang-format on */

/* --- The sandbox --- */

static void warn_of_emulation(void *context, const struct mayfly_finding *kvm)
{
    (void)context;
    if (!kvm->ok)
        say("warning: emulating the host, which is slow and no security boundary, as %s, or "
            "--tier gvisor",
            kvm->detail);
}

static int publish(mayfly_sandbox *sandbox, const char *text)
{
    struct publication wanted;
    parse_publication(text, &wanted);
    int port = mayfly_publish(sandbox, *wanted.host_address ? wanted.host_address : NULL,
                              wanted.host_port, wanted.guest_port);
    if (port < 0)
        return say("-p %s: %s", text, mayfly_error());
    if (wanted.host_port == 0)
        say("the guest's port %u is the host's port %d", wanted.guest_port, port);
    return 0;
}

static int create(struct sandbox_settings *settings, mayfly_sandbox **sandbox)
{
    struct mayfly_options *options = &settings->options;
    options->allow = settings->allowed.items;
    const char *named = getenv("MAYFLY_ACCEL");
    if (options->accel == MAYFLY_ACCEL_DEFAULT && !options->risk) {
        const char *expected = parse_accel(named && *named ? named : "auto", &options->accel);
        if (expected)
            return say("MAYFLY_ACCEL must be %s, not \"%.100s\"", expected, named);
    }
    bool uses_default =
        options->image ? strcasecmp(options->image, "default") == 0 : !options->snapshot;
    int status = uses_default && !is_for_modules(options) ? build_default_image_if_missing() : 0;
    if (status)
        return status;
    if (mayfly_create(options, sandbox))
        return say("%s", mayfly_error());
    if (options->accel == MAYFLY_ACCEL_AUTO && strcmp(mayfly_isolation(*sandbox), "emulated") == 0)
        mayfly_examine("kvm", warn_of_emulation, NULL);
    for (size_t i = 0; i < settings->published.count && !status; i++)
        status = publish(*sandbox, settings->published.items[i]);
    return status;
}

/* --- Copies. Any further colons are the host path's. A relative guest path starts at -w. --- */

/* Free the result. */
static char *guest_path(const char *path, const char *directory)
{
    bool is_under = directory && *directory && path[0] != '/';
    char *joined;
    if (asprintf(&joined, "%s%s%s", is_under ? directory : "", is_under ? "/" : "", path) < 0)
        abort();
    return joined;
}

static int copy(mayfly_sandbox *sandbox, const char *paths, bool inward, const char *directory)
{
    const char *colon = inward ? strrchr(paths, ':') : strchr(paths, ':');
    char *first = strndup(paths, colon - paths);
    if (!first)
        abort();
    const char *host = inward ? first : colon + 1;
    char *guest = guest_path(inward ? colon + 1 : first, directory);
    int error =
        inward ? mayfly_copy_in(sandbox, host, guest) : mayfly_copy_out(sandbox, guest, host, NULL);
    free(first);
    free(guest);
    return error ? say("--copy-%s: %s", inward ? "in" : "out", mayfly_error()) : 0;
}

/* Everything that can be rescued is, even if something before it could not be. */
static int copy_all(mayfly_sandbox *sandbox, const struct run *run, bool inward)
{
    const struct strings *copies = inward ? &run->copies_in : &run->copies_out;
    int status = 0;
    for (size_t i = 0; i < copies->count && !(status && inward); i++)
        status |= copy(sandbox, copies->items[i], inward, run->command.command.directory);
    return status;
}

static int ignore_entry(void *context, const struct mayfly_entry *entry)
{
    (void)context, (void)entry;
    return 0;
}

/* The wasm tier starts empty. So a module that no --copy-in has brought is a file of the host's. */
static int bring_module(mayfly_sandbox *sandbox, struct run *run)
{
    char **program = &run->argv[0], *there = guest_path(*program, run->command.command.directory);
    bool is_there = mayfly_stat(sandbox, there, ignore_entry, NULL) == 0;
    free(there);
    struct stat status;
    if (is_there || (stat(*program, &status) < 0 && errno != EACCES))
        return 0;
    if (access(*program, R_OK) < 0)
        return say("%s: %m", *program);
    if (!S_ISREG(status.st_mode))
        return say("%s: a module must be a regular file", *program);

    const char *host = *program;
    *program = guest_path(basename(host), MODULE_DIRECTORY);
    return mayfly_copy_in(sandbox, host, *program) ? say("%s", mayfly_error()) : 0;
}

/* --- The result --- */

static void print_json(struct mayfly_result result, bool failed)
{
    if (failed) {
        result.status = MAYFLY_ERROR;
        result.exit_code = EXIT_MAYFLY_FAILED;
        result.message = last_said();
    }
    json_t *object = result_to_json(&result);
    json_dumpf(object, stdout, 0);
    putchar('\n');
    json_decref(object);
}

static int run_in(mayfly_sandbox *sandbox, struct run *run, struct attachment *attachment)
{
    int status;
    if ((status = copy_all(sandbox, run, true)) ||
        (is_for_modules(&run->sandbox.options) && (status = bring_module(sandbox, run))) ||
        (status = attach_run(attachment, sandbox, &run->command)))
        return status;
    if (!run->command.json)
        explain_result(&attachment->result);
    return copy_all(sandbox, run, false);
}

int command_run(char **argv)
{
    static struct run run;
    run.sandbox = SANDBOX_DEFAULTS;
    run.command = COMMAND_DEFAULTS;
    struct flag_group groups[] = {
        {sandbox_flags, &run.sandbox}, {command_flags, &run.command}, {run_flags, &run}, {0}};
    int status = flags_parse(&argv, "usage: mayfly run [OPTIONS] [--] COMMAND [ARG...]", groups);
    if (status == 0)
        return 0;

    mayfly_sandbox *sandbox = NULL;
    struct attachment attachment = {0};
    if (status < 0) {
        run.argv = argv;
        command_settle(&run.command, argv);
        choose_tier_for(*argv, &run.sandbox.options);
        status = *argv ? create(&run.sandbox, &sandbox)
                       : say("name a command to run, as in `mayfly run -- echo hello`");
    }
    if (!status)
        status = run_in(sandbox, &run, &attachment);
    if (run.command.json)
        print_json(attachment.result, status != 0);
    status = status ? status : attachment.result.exit_code;
    attach_free(&attachment);
    mayfly_destroy(sandbox);
    return status;
}
