/* `mayfly doctor`: prints what the library finds. */
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "flags.h"
#include "result_json.h"
#include "say.h"

struct report {
    bool json;
    json_t *findings;
    bool can_run;
};

static void take_finding(void *context, const struct mayfly_finding *finding)
{
    struct report *report = context;
    if (strcmp(finding->subject, "seccomp") == 0)
        report->can_run = finding->ok;
    if (report->json)
        json_object_set_new(
            report->findings, finding->subject,
            json_pack("{s:b, s:o}", "ok", finding->ok, "detail", json_text(finding->detail)));
    else
        printf("%-4s%-12s%s\n", finding->ok ? "ok" : "NO", finding->subject, finding->detail);
    fflush(stdout);
}

int command_doctor(char **argv)
{
    static const struct flag flags[] = {
        {0, "json", NULL, take_switch, offsetof(struct report, json), "Print one JSON object"},
        {0},
    };
    struct report report = {0};
    int status =
        flags_parse(&argv,
                    "usage: mayfly doctor [--json]\n\n"
                    "Exits with 0 if a sandbox starts here, even with less than every layer.",
                    (struct flag_group[]){{flags, &report}, {0}});
    if (status >= 0)
        return status;
    if (*argv)
        return say("doctor takes no argument such as \"%.100s\"", *argv);

    report.findings = json_object();
    mayfly_examine(NULL, take_finding, &report);
    if (report.json) {
        json_dumpf(report.findings, stdout, JSON_INDENT(2));
        putchar('\n');
    }
    json_decref(report.findings);
    return report.can_run ? 0 : 1;
}
