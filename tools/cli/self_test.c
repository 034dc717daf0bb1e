/* Boots, clones and forks real guests, and has witness/ say from inside what became of them. */
#include "self_test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "host_facts.h"
#include "monitors.h"

#define WITNESS      "/tmp/witness"
#define MEMORY_BYTES (UINT64_C(128) << 20)
#define PATIENCE_MS  60000
#define RUNAWAY_MS   200
#define FORKS        3
#define TEXT_MAX     400

/* One check. Its sandboxes end with it. */
struct trial {
    mayfly_sandbox *first, *second;
    char isolation[16];
    char said[TEXT_MAX]; /* by the witness, last */
    char detail[2 * TEXT_MAX];
};

#define good(...) (snprintf(trial->detail, sizeof(trial->detail), __VA_ARGS__), true)
#define bad(...)  (snprintf(trial->detail, sizeof(trial->detail), __VA_ARGS__), false)

static bool start(struct trial *trial, bool cold, mayfly_sandbox **sandbox)
{
    const char *accel = getenv("MAYFLY_ACCEL");
    struct mayfly_options options = {
        .size = sizeof(options),
        .tier = MAYFLY_TIER_MICROVM,
        .accel = accel && *accel ? MAYFLY_ACCEL_DEFAULT : MAYFLY_ACCEL_AUTO,
        .cpus = 2,
        .memory_bytes = MEMORY_BYTES,
        .cold = cold,
    };
    if (mayfly_create(&options, sandbox))
        return bad("%s", mayfly_error());
    snprintf(trial->isolation, sizeof(trial->isolation), "%s", mayfly_isolation(*sandbox));

    char *path = NULL;
    bool copied = mayfly_path(MAYFLY_INSTALLED, "witness", &path) == 0 &&
                  mayfly_copy_in(*sandbox, path, WITNESS) == 0;
    free(path);
    return copied || bad("%s", mayfly_error());
}

/* Returns whether the witness ended as `expected` says, and if that is an exit, with 0. */
static bool watch(struct trial *trial, mayfly_sandbox *sandbox, const char *act,
                  enum mayfly_status expected)
{
    struct mayfly_command command = {
        .size = sizeof(command),
        .argv = (const char *[]){WITNESS, act, NULL},
        .user = "0",
        .directory = "/",
        .timeout_ms = expected == MAYFLY_TIMEOUT ? RUNAWAY_MS : PATIENCE_MS,
        .max_output_bytes = TEXT_MAX - 1,
    };
    struct mayfly_result *result;
    if (mayfly_run(sandbox, &command, &result))
        return bad("%s", mayfly_error());
    snprintf(trial->said, sizeof(trial->said), "%s", result->out.data ? result->out.data : "");
    bool ok = result->status == expected && (expected != MAYFLY_EXITED || !result->exit_code) &&
              !result->console;
    if (!ok && *trial->said)
        ok = bad("%s", trial->said);
    else if (!ok)
        ok = bad("`witness %s` ended with status %d: %s", act, result->exit_code,
                 result->message ? result->message : "it said nothing");
    mayfly_result_free(result);
    return ok;
}

static bool ask(struct trial *trial, mayfly_sandbox *sandbox, const char *act)
{
    return watch(trial, sandbox, act, MAYFLY_EXITED);
}

static bool check_boot(struct trial *trial)
{
    return start(trial, true, &trial->first) && ask(trial, trial->first, "processors") &&
           ask(trial, trial->first, "kernel") && good("%s booted on two vCPUs", trial->said);
}

static bool identify_clone(struct trial *trial, mayfly_sandbox **sandbox, uint64_t *drawn)
{
    time_t before = time(NULL);
    if (!start(trial, false, sandbox) || !ask(trial, *sandbox, "identity"))
        return false;
    char *rest;
    long long guests_time = strtoll(trial->said, &rest, 10);
    *drawn = strtoull(rest, NULL, 16);
    if (guests_time < before - 1 || guests_time > time(NULL) + 1)
        return bad("a clone's clock is off by %lld s", guests_time - time(NULL));
    return ask(trial, *sandbox, "processors");
}

static bool check_clone(struct trial *trial)
{
    uint64_t drawn[2];
    if (!identify_clone(trial, &trial->first, &drawn[0]) ||
        !identify_clone(trial, &trial->second, &drawn[1]))
        return false;
    if (drawn[0] == drawn[1])
        return bad("two clones drew the same random number");
    return good("two clones of two vCPUs kept time, and had their own files and random numbers");
}

/* Several, as a fork shows the loss of a vCPU's registers only if init did not run there. */
static bool check_fork(struct trial *trial)
{
    if (!start(trial, false, &trial->first) || !ask(trial, trial->first, "hold"))
        return false;
    for (int i = 0; i < FORKS; i++) {
        mayfly_destroy(trial->second);
        if (mayfly_fork(trial->first, 1, &trial->second))
            return bad("%s", mayfly_error());
        if (!ask(trial, trial->second, "release"))
            return false;
    }
    return ask(trial, trial->first, "release") &&
           good("running processes kept their memory and %s registers in %d forks", trial->said,
                FORKS) &&
           ask(trial, trial->second, "processors");
}

static const char *whether(const char *layer)
{
    return mayfly_examine(layer, NULL, NULL) == 0 ? "yes" : "no";
}

/* A host may lack the last three layers, so they are listed and not required. */
static bool check_confinement(struct trial *trial)
{
    if (!start(trial, false, &trial->first))
        return false;
    if (strcmp(trial->isolation, "kvm") != 0)
        return bad("there is none to rely on, as an emulator is no security boundary");
    const char *fault = find_fault_in_monitors();
    if (fault)
        return bad("%s", fault);
    return watch(trial, trial->first, "spin", MAYFLY_TIMEOUT) &&
           good("each thread is filtered and has no privilege, and a runaway was stopped; "
                "namespaces: %s, Landlock: %s, cgroup: %s",
                whether("namespaces"), whether("landlock"), whether("cgroup"));
}

const char *self_test(mayfly_finding_fn *found, void *context)
{
    static const struct {
        const char *subject;
        bool (*passes)(struct trial *trial);
    } checks[] = {
        {"boot", check_boot},
        {"clone", check_clone},
        {"fork", check_fork},
        {"confinement", check_confinement},
    };
    static struct trial trial;
    mayfly_examine("kvm", found, context);
    for (size_t i = 0; i < sizeof(checks) / sizeof(checks[0]); i++) {
        trial.first = trial.second = NULL;
        bool ok = checks[i].passes(&trial);
        mayfly_destroy(trial.first);
        mayfly_destroy(trial.second);

        char *detail = fit_for_public(trial.detail), worded[sizeof(trial.detail) + 32];
        snprintf(worded, sizeof(worded), "%s%s",
                 strcmp(trial.isolation, "emulated") == 0 ? "on the emulated host: " : "", detail);
        free(detail);
        found(context, &(struct mayfly_finding){checks[i].subject, ok, worded});
    }
    return *trial.isolation ? trial.isolation : NULL;
}
