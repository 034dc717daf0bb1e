/* `mayfly create`, `fork`, `snapshot`, `ls` and `rm`. Only what a script would want goes to stdout.
 */
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "bodies.h"
#include "commands.h"
#include "say.h"
#include "values.h"

#define TTL_HELP "How long it may live (the server's choice, 1h)"

struct choices {
    const char *name;
    uint64_t ttl_ms;
    uint32_t count;
    bool quiet, json, all, snapshots, force;
};

#define AT(field) offsetof(struct choices, field)

static struct choices choices = {.ttl_ms = UNSET, .count = 1};
static struct strings words;

static int parse(char **argv, const char *usage, const struct flag *flags, struct flag_group more,
                 size_t least, size_t most)
{
    int status =
        api_parse_flags(&argv, usage, (struct flag_group[]){{flags, &choices}, more, {0}}, &words);
    return status < 0 && (words.count < least || words.count > most) ? say("%s", usage) : status;
}

#define NO_MORE ((struct flag_group){0})

/* --- create --- */

/* As in the library, the environment has a say only where the flags have none. */
static int choose_tier(struct mayfly_options *options)
{
    const char *named = getenv("MAYFLY_TIER");
    if (options->tier || options->risk || !named || !*named)
        return 0;
    const char *expected = parse_tier(named, &options->tier);
    return expected ? say("MAYFLY_TIER must be %s, not \"%.100s\"", expected, named) : 0;
}

static int check_creation(struct sandbox_settings *settings)
{
    if (settings->options.accel != MAYFLY_ACCEL_DEFAULT)
        return say("--accel is for `mayfly serve` to choose");
    if (words.count && settings->options.image)
        return say("name the image once");
    if (words.count)
        settings->options.image = words.items[0];
    for (size_t i = 0; i < settings->published.count; i++) {
        struct publication wanted;
        parse_publication(settings->published.items[i], &wanted);
        if (*wanted.host_address && strcmp(wanted.host_address, "127.0.0.1") != 0)
            return say("-p %s: a server publishes only on 127.0.0.1", settings->published.items[i]);
    }
    return choose_tier(&settings->options);
}

static int publish(const char *sandbox, const char *text)
{
    struct publication wanted;
    parse_publication(text, &wanted);
    struct request request = {"POST", sandbox, "/ports",
                              .json = json_pack("{s:i, s:i}", "host_port", wanted.host_port,
                                                "guest_port", wanted.guest_port)};
    int status = api_send(&request);
    if (!status && wanted.host_port == 0)
        say("the guest's port %u is the host's port %lld", wanted.guest_port,
            json_integer_value(json_object_get(request.answer, "host_port")));
    json_decref(request.answer);
    return status;
}

int command_create(char **argv)
{
    static const struct flag flags[] = {
        {0, "name", "NAME", take_string, AT(name), "To use in place of its id"},
        {0, "ttl", "DURATION", take_duration, AT(ttl_ms), TTL_HELP},
        {0},
    };
    struct sandbox_settings settings = SANDBOX_DEFAULTS;
    int status = parse(argv, "usage: mayfly create [OPTIONS] [IMAGE]", flags,
                       (struct flag_group){sandbox_flags, &settings}, 0, 1);
    if (status >= 0 || (status = check_creation(&settings)))
        return status;
    struct request request = {"POST", NULL, "/v1/sandboxes", .json = sandbox_body(&settings)};
    set_text(request.json, "name", choices.name);
    set_duration(request.json, "ttl", choices.ttl_ms);
    if ((status = api_send(&request)))
        return status;

    char sandbox[SANDBOX_ROUTE_SIZE];
    snprintf(sandbox, sizeof(sandbox), "/v1/sandboxes/%s", text_of(request.answer, "id"));
    for (size_t i = 0; i < settings.published.count && !status; i++)
        status = publish(sandbox, settings.published.items[i]);
    if (status)
        api_send(&(struct request){"DELETE", sandbox, "", .excuse = ""});
    else
        puts(text_of(request.answer, "id"));
    return status;
}

/* --- fork and snapshot --- */

int command_fork(char **argv)
{
    static const struct flag flags[] = {
        {'n', "count", "N", take_positive, AT(count), "How many copies (1)"},
        {0, "ttl", "DURATION", take_duration, AT(ttl_ms), TTL_HELP},
        {0},
    };
    char sandbox[SANDBOX_ROUTE_SIZE];
    int status = parse(argv, "usage: mayfly fork [OPTIONS] SANDBOX", flags, NO_MORE, 1, 1);
    if (status >= 0 || (status = api_find_sandbox(words.items[0], sandbox, NULL)))
        return status;
    struct request request = {"POST", sandbox, "/fork",
                              .json = json_pack("{s:I}", "count", (json_int_t)choices.count)};
    set_duration(request.json, "ttl", choices.ttl_ms);
    status = api_send(&request);
    const json_t *ids = json_object_get(request.answer, "ids");
    for (size_t i = 0; i < json_array_size(ids); i++)
        puts(json_string_value(json_array_get(ids, i)));
    return status;
}

int command_snapshot(char **argv)
{
    static const struct flag none[] = {{0}};
    char sandbox[SANDBOX_ROUTE_SIZE];
    int status =
        parse(argv, "usage: mayfly snapshot [OPTIONS] SANDBOX [NAME]", none, NO_MORE, 1, 2);
    if (status >= 0 || (status = api_find_sandbox(words.items[0], sandbox, NULL)))
        return status;
    struct request request = {"POST", sandbox, "/snapshot", .json = json_object()};
    set_text(request.json, "name", words.items[1]);
    if (!(status = api_send(&request)))
        puts(text_of(request.answer, "name"));
    return status;
}

/* --- ls --- */

#define ROW "%-16s  %-16s  %-9s  %4s  %7s  %9s  %-16s  %s\n"

static long long number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void print_row(const json_t *sandbox)
{
    char cpus[24], memory[24], left[48] = "never", ports[256] = "";
    snprintf(cpus, sizeof(cpus), "%lld", number_of(sandbox, "cpus"));
    snprintf(memory, sizeof(memory), "%lldM", number_of(sandbox, "memory_bytes") >> 20);
    long long seconds = number_of(sandbox, "expires_in_ms") / 1000;
    if (!json_is_null(json_object_get(sandbox, "expires_in_ms")))
        snprintf(left, sizeof(left), "%lld:%02lld:%02lld", seconds / 3600, seconds / 60 % 60,
                 seconds % 60);
    const json_t *published = json_object_get(sandbox, "ports");
    for (size_t i = 0; i < json_array_size(published); i++) {
        const json_t *port = json_array_get(published, i);
        size_t used = strlen(ports);
        snprintf(ports + used, sizeof(ports) - used, "%s%lld->%lld", i ? "," : "",
                 number_of(port, "host_port"), number_of(port, "guest_port"));
    }
    const char *from = text_of(sandbox, *text_of(sandbox, "image") ? "image" : "snapshot");
    printf(ROW, text_of(sandbox, "id"), *from ? from : "-", text_of(sandbox, "isolation"), cpus,
           memory, left, ports, text_of(sandbox, "name"));
}

int command_ls(char **argv)
{
    static const struct flag flags[] = {
        {'q', "quiet", NULL, take_switch, AT(quiet), "Only ids"},
        {0, "json", NULL, take_switch, AT(json), "The server's own list"},
        {0, "snapshots", NULL, take_switch, AT(snapshots), "Saved snapshots, instead of sandboxes"},
        {'a', "all", NULL, take_switch, AT(all), NULL}, /* none is ever stopped */
        {0},
    };
    int status = parse(argv, "usage: mayfly ls [OPTIONS]", flags, NO_MORE, 0, 0);
    const char *kind = choices.snapshots ? "snapshots" : "sandboxes";
    struct request request = {"GET", "/v1/", kind, .query = NULL};
    if (status >= 0 || (status = api_send(&request)))
        return status;
    const json_t *list = json_object_get(request.answer, kind);
    if (choices.json) {
        json_dumpf(list, stdout, 0);
        putchar('\n');
        return 0;
    }
    bool bare = choices.quiet || choices.snapshots;
    if (!bare)
        printf(ROW, "ID", "FROM", "ISOLATION", "CPUS", "MEMORY", "EXPIRES", "PORTS", "NAME");
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (bare)
            puts(text_of(json_array_get(list, i), choices.snapshots ? "name" : "id"));
        else
            print_row(json_array_get(list, i));
    }
    return 0;
}

/* --- rm --- */

static int remove_one(const char *name)
{
    char sandbox[SANDBOX_ROUTE_SIZE];
    struct request request = {"DELETE", sandbox, "", .excuse = "no_such_sandbox"};
    int status = 0;
    if (!choices.snapshots)
        status = api_find_sandbox(name, sandbox, choices.force ? &request.excused : NULL);
    else if (can_be_a_name(name))
        request = (struct request){"DELETE", "/v1/snapshots/", name,
                                   .excuse = choices.force ? "no_such_snapshot" : NULL};
    else
        status = say("\"%.100s\" is not the name of a snapshot", name);
    if (!status && !request.excused && !(status = api_send(&request)) && !request.excused)
        puts(name);
    return status;
}

int command_rm(char **argv)
{
    static const struct flag flags[] = {
        {'f', "force", NULL, take_switch, AT(force), "One that does not exist is no failure"},
        {0, "snapshots", NULL, take_switch, AT(snapshots), "Saved snapshots, instead of sandboxes"},
        {0},
    };
    int status = parse(argv, "usage: mayfly rm [OPTIONS] SANDBOX...", flags, NO_MORE, 1, SIZE_MAX);
    if (status >= 0)
        return status;
    status = 0;
    for (size_t i = 0; i < words.count; i++)
        status |= remove_one(words.items[i]);
    return status;
}
