/* Any path and any body. Each is refused in words, or is within every ceiling. */
#include <stdio.h>

#include "input.h"
#include "tools/serve/document.h"
#include "tools/serve/match.h"
#include "tools/serve/orders.h"

static const struct field *const tables[] = {
    machine_fields,  name_fields,     ttl_fields,        limit_fields,         program_fields,
    language_fields, delivery_fields, open_stdin_fields, terminal_size_fields, session_fields,
};
#define SANDBOX_TABLES 3

static void try_path(void)
{
    static const struct route routes[] = {{"GET", "/a/{id}", QUERY, NULL},
                                          {"PUT", "/a/{id}", QUERY, NULL},
                                          {"GET", "/a/{id}/b/{exec}", QUERY, NULL},
                                          {0}};
    static const char *const joints[] = {"/a/", "/b/", "/", ""};
    char path[1024];
    snprintf(path, sizeof(path), "%s%*s%s%s", TAKE_ONE_OF(joints), take_rarely() ? 128 : 0,
             take_text(), TAKE_ONE_OF(joints), take_text());
    struct match match;
    struct problem problem;
    if (route_match(routes, take_below(2) ? "GET" : "POST", path, &match, &problem))
        assert(*match.sandbox && !strchr(match.sandbox, '/') && strstr(path, match.item));
}

static void write_body(FILE *out)
{
    static const char *const values[] = {
        "1",
        "0",
        "2.5",
        "true",
        "null",
        "\"512M\"",
        "\"2h\"",
        "\"python\"",
        "\"YQ==\"",
        "\"a\\u0000\"",
        "[\"A=b\"]",
        "{\"nofile\":9}",
        "[[[[[[[[",
        "1e300",
        "\"../x\"",
        "[\"a.test\"]",
        "[\"10.0.0.1\"]",
        "\"microvm\"",
        "\"gvisor\"",
        "\"container\"",
        "\"low\"",
        "\"high\"",
    };
    fputs("{\"cmd\":[\"true\"]", out);
    for (unsigned left = take_below(6); left > 0; left--) {
        const struct field *field = TAKE_ONE_OF(tables);
        for (unsigned skipped = take_below(9); skipped > 0 && field[1].name; skipped--)
            field++;
        fprintf(out, ",\"%s%s\":", field->name, take_rarely() ? "_base64" : "");
        if (take_rarely())
            fprintf(out, take_below(2) ? "\"%s\"" : "[\"%s\"]", take_text());
        else
            fputs(TAKE_ONE_OF(values), out);
    }
    fputc('}', out);
}

static void check_granted(const struct sandbox_order *sandbox, const struct command_order *order)
{
    const struct ceilings *most = &config.ceilings;
    const struct mayfly_options *options = &sandbox->options;
    const struct mayfly_command *command = &order->command;
    assert(options->cpus <= most->cpus && options->memory_bytes <= most->memory_bytes &&
           options->disk_bytes <= most->disk_bytes);
    assert(options->tier == MAYFLY_TIER_MICROVM ||
           (options->tier == MAYFLY_TIER_GVISOR && options->risk != MAYFLY_RISK_HIGH));
    assert(!strchr(options->image ? options->image : options->snapshot, '/'));
    assert(sandbox->ttl_ms > 0 && sandbox->ttl_ms <= most->ttl_ms);
    assert(command->timeout_ms > 0 && command->timeout_ms <= most->timeout_ms);
    assert(command->pids > 0 && command->pids <= most->pids);
    assert(order->stream || order->detach ||
           (command->max_output_bytes > 0 && command->max_output_bytes <= most->output_bytes));
    for (const char *const *setting = command->env; setting && *setting; setting++)
        assert(strchr(*setting, '=') > *setting);
}

static void try_body(const char *text, size_t size)
{
    struct problem problem = {0};
    struct scratch *scratch = NULL;
    struct sandbox_order sandbox = SANDBOX_ORDER;
    struct command_order command = command_order_for(MAYFLY_PROGRAM);
    struct field_group groups[COUNT(tables) + 1] = {{0}};
    for (size_t i = 0; i < COUNT(tables); i++)
        groups[i] =
            (struct field_group){tables[i], i < SANDBOX_TABLES ? (void *)&sandbox : &command};

    json_t *document = document_parse(text, size, &problem);
    if (document && fields_read(document, groups, &scratch, &problem) &&
        sandbox_order_settle(&sandbox, &scratch, &problem) &&
        command_order_settle(&command, &problem)) {
        check_granted(&sandbox, &command);
    } else {
        json_t *answer = problem_to_json(&problem);
        assert(answer && *problem.message && problem_status(&problem) / 100 == 4);
        json_decref(answer);
    }
    json_decref(document);
    scratch_free(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct rule allowed[2];
    rule_parse("*.test", &allowed[0]);
    rule_parse("10.0.0.0/8", &allowed[1]);
    config.ceilings.network = (struct policy){allowed, COUNT(allowed)};
    config.accel = MAYFLY_ACCEL_KVM;
    config.ceilings.offer = (struct offer){{MAYFLY_TIER_GVISOR, MAYFLY_TIER_MICROVM}, 2};
    config.ceilings.timeout_ms = 10000;
    config.ceilings.pids = 100;

    try_body((const char *)data, size);
    input_begin(data, size);
    char *text;
    FILE *out = open_memstream(&text, &size);
    write_body(out);
    fclose(out);
    if (take_rarely())
        take_damage(text, size);
    try_body(text, size);
    free(text);
    try_path();
    return 0;
}
