/* `mayfly doctor`: prints what the library finds, or what the self-test does. */
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "flags.h"
#include "host_facts.h"
#include "result_json.h"
#include "say.h"
#include "self_test.h"

struct report {
    bool json, self_test;
    json_t *findings;
    bool can_run, any_failed;
};

static void take_finding(void *context, const struct mayfly_finding *finding)
{
    struct report *report = context;
    if (strcmp(finding->subject, "seccomp") == 0)
        report->can_run = finding->ok;
    report->any_failed |= !finding->ok;
    if (report->json)
        json_object_set_new(
            report->findings, finding->subject,
            json_pack("{s:b, s:o}", "ok", finding->ok, "detail", json_text(finding->detail)));
    else
        printf("%-4s%-12s%s\n", finding->ok ? "ok" : "NO", finding->subject, finding->detail);
    fflush(stdout);
}

static void print_json(const json_t *object)
{
    json_dumpf(object, stdout, JSON_INDENT(2));
    putchar('\n');
}

static void print_facts(json_t *facts)
{
    const char *name, *inner_name;
    json_t *value, *inner;
    json_object_foreach(facts, name, value)
    {
        printf("%-16s", name);
        if (json_is_integer(value))
            printf("%lld", json_integer_value(value));
        else if (json_is_string(value))
            printf("%s", json_string_value(value));
        else if (json_object_size(value) == 0)
            printf("unknown");
        json_object_foreach(value, inner_name, inner)
            printf("%s=%s; ", inner_name, json_string_value(inner));
        putchar('\n');
    }
    putchar('\n');
    fflush(stdout);
}

/* The facts come first, so that a report has them even if a check takes the host down. */
static int run_self_test(struct report *report)
{
    json_t *facts = host_facts();
    if (!report->json)
        print_facts(facts);
    const char *isolation = self_test(take_finding, report);
    json_t *all = json_pack("{s:b, s:s?, s:O, s:o}", "ok", !report->any_failed, "isolation",
                            isolation, "checks", report->findings, "host", facts);
    if (report->json)
        print_json(all);
    else if (isolation && strcmp(isolation, "emulated") == 0)
        puts("\nThe guests ran in an emulator, so this says nothing of this host's hardware.");
    json_decref(all);
    return report->any_failed;
}

static int examine(struct report *report)
{
    mayfly_examine(NULL, take_finding, report);
    if (report->json)
        print_json(report->findings);
    return report->can_run ? 0 : 1;
}

int command_doctor(char **argv)
{
    static const struct flag flags[] = {
        {0, "json", NULL, take_switch, offsetof(struct report, json), "Print one JSON object"},
        {0, "self-test", NULL, take_switch, offsetof(struct report, self_test),
         "Boot, clone and fork guests, and print a report to paste into a bug"},
        {0},
    };
    struct report report = {0};
    int status =
        flags_parse(&argv,
                    "usage: mayfly doctor [--self-test] [--json]\n\n"
                    "Exits with 0 if a sandbox starts here, even with less than every layer.\n"
                    "The self-test exits with 0 if each of its checks passes.",
                    (struct flag_group[]){{flags, &report}, {0}});
    if (status >= 0)
        return status;
    if (*argv)
        return say("doctor takes no argument such as \"%.100s\"", *argv);

    report.findings = json_object();
    status = report.self_test ? run_self_test(&report) : examine(&report);
    json_decref(report.findings);
    return status;
}
