/* `mayfly image`: reads the command line, and sees the making of an image through. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "image.h"
#include "process.h"
#include "report.h"
#include "store.h"
#include "util.h"

static const char help[] =
    "Usage: mayfly image COMMAND\n"
    "\n"
    "  build NAME              make a Debian image with python3, bash, curl and git\n"
    "    --packages A,B          install these as well\n"
    "    --if-missing            do nothing if the image exists\n"
    "  import NAME SOURCE      make an image from a `docker save` or OCI archive, an OCI\n"
    "                          layout, a root tarball or a directory; - is standard input\n"
    "  pull [NAME] REFERENCE   make an image from one in a registry\n"
    "    --insecure              allow plain HTTP and unverified certificates\n"
    "  ls                      list the images\n"
    "    --json                  as JSON\n"
    "  rm NAME...              remove images\n"
    "\n"
    "Use an image with `mayfly run --image NAME`. Without that flag, it is \"default\".\n";

struct request {
    const struct command *command;
    char **operands;
    int operand_count;
    char *packages;
    bool if_missing, insecure, json, help;
};

struct command {
    const char *name;
    const char *operands;
    int least, most;
    int (*run)(struct request *request);
};

/* Where the contents of a new image come from. With neither of the first two, it is Debian. */
struct job {
    const char *source;
    const char *reference;
    const struct request *request;
    int workspace;
};

/* This is the worker's whole life, so what it holds is freed by its exit. */
static int fill_and_pack(void *argument)
{
    const struct job *job = argument;
    static struct image image;
    image.workspace = job->workspace;
    int error = tree_create(image.workspace, "files", &image.root);
    if (error)
        return error;

    if (job->source)
        error = import_fill(&image, job->source);
    else if (job->reference)
        error = registry_fill(&image, job->reference, job->request->insecure);
    else
        error = debian_fill(&image, job->request->packages);
    return error ? error : pack(&image, DRAFT_FILE);
}

static int make_image(const char *name, struct job *job)
{
    /* The first look needs no lock, and so no right to write. */
    bool if_missing = job->request->if_missing;
    if (if_missing && store_has(name) > 0)
        return 0;

    struct draft draft;
    int error = draft_open(&draft, name);
    signals_hold();
    if (!error && !(if_missing && store_has(name) > 0)) {
        job->workspace = draft.workspace;
        error = worker_run(fill_and_pack, job);
        if (!error)
            error = draft_publish(&draft);
    }
    draft_close(&draft);
    signals_release();
    return error;
}

static int run_build(struct request *request)
{
    return make_image(trim(request->operands[0]), &(struct job){.request = request});
}

static int run_import(struct request *request)
{
    struct job job = {.request = request, .source = request->operands[1]};
    return make_image(trim(request->operands[0]), &job);
}

static int run_pull(struct request *request)
{
    char *typed = request->operands[request->operand_count - 1];
    struct job job = {.request = request, .reference = registry_reference(typed)};
    if (!job.reference)
        return -EINVAL;
    if (request->operand_count == 2)
        return make_image(trim(request->operands[0]), &job);
    CLEANUP(free_text) char *name = registry_image_name(job.reference);
    return name ? make_image(name, &job) : fail_memory();
}

static int run_ls(struct request *request)
{
    signal(SIGPIPE, SIG_DFL);
    return store_list(request->json);
}

/* Like rm, this carries on after a failure. Each but the last is printed here. */
static int run_rm(struct request *request)
{
    char cause[1024] = "";
    for (int i = 0; i < request->operand_count; i++) {
        if (store_remove(trim(request->operands[i])) == 0)
            continue;
        if (cause[0])
            fprintf(stderr, "mayfly: %s\n", cause);
        snprintf(cause, sizeof(cause), "%s", failure());
    }
    return cause[0] ? fail(EIO, "%s", cause) : 0;
}

static const struct command commands[] = {
    {"build", "NAME [--packages A,B] [--if-missing]", 1, 1, run_build},
    {"import", "NAME SOURCE", 2, 2, run_import},
    {"pull", "[NAME] REFERENCE [--insecure]", 1, 2, run_pull},
    {"ls", "[--json]", 0, 0, run_ls},
    {"rm", "NAME...", 1, INT_MAX, run_rm},
};

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Takes the option at `*words`, and moves on to its value if it has one. */
static int read_option(struct request *request, char ***words)
{
    char *option = **words;
    const struct command *command = request->command;
    if (is_help(option))
        request->help = true;
    else if (command->run == run_build && strcmp(option, "--if-missing") == 0)
        request->if_missing = true;
    else if (command->run == run_pull && strcmp(option, "--insecure") == 0)
        request->insecure = true;
    else if (command->run == run_ls && strcmp(option, "--json") == 0)
        request->json = true;
    else if (command->run == run_build && after_prefix(option, "--packages="))
        return debian_add_packages(&request->packages, strchr(option, '=') + 1);
    else if (command->run == run_build && strcmp(option, "--packages") == 0)
        return *++*words ? debian_add_packages(&request->packages, **words)
                         : fail(EINVAL, "--packages needs a list, such as gcc,make");
    else
        return fail(EINVAL, "there is no option %.100s; usage: mayfly image %s %s", option,
                    command->name, command->operands);
    return 0;
}

/* Options may come anywhere before "--". The operands are gathered at the start of `words`. */
static int read_arguments(struct request *request, char **words)
{
    request->operands = words;
    for (bool options = true; *words; words++) {
        int error = 0;
        if (options && strcmp(*words, "--") == 0)
            options = false;
        else if (options && (*words)[0] == '-' && (*words)[1])
            error = read_option(request, &words);
        else
            request->operands[request->operand_count++] = *words;
        if (error)
            return error;
    }
    const struct command *command = request->command;
    if (!request->help &&
        (request->operand_count < command->least || request->operand_count > command->most))
        return fail(EINVAL, "usage: mayfly image %s %s", command->name, command->operands);
    return 0;
}

static int read_request(struct request *request, int argc, char **argv)
{
    if (argc < 2 || is_help(argv[1]) || strcmp(argv[1], "help") == 0) {
        request->help = true;
        return 0;
    }
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (strcasecmp(argv[1], commands[i].name) == 0) {
            request->command = &commands[i];
            return read_arguments(request, argv + 2);
        }
    }
    return fail(EINVAL, "\"%.100s\" is not one of build, import, pull, ls and rm", argv[1]);
}

static void prepare_process(void)
{
    /* Were one of these closed, a file of ours would take its number and get the messages. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            exit(EXIT_MAYFLY);

    /* Nobody reading the progress is no reason to stop, and a file size limit is an error. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    /* It makes the tools change the times of files, by which Python validates its .pyc files. */
    unsetenv("SOURCE_DATE_EPOCH");
    /* The tools' messages are read by this program. */
    setenv("LC_ALL", "C", true);
    umask(022);
}

int main(int argc, char **argv)
{
    prepare_process();
    progress_start();
    struct request request = {0};
    int error = read_request(&request, argc, argv);
    if (!error && request.help)
        fputs(help, stdout);
    else if (!error)
        error = request.command->run(&request);
    free(request.packages);
    return exit_status(error);
}
