/*
 * Turns the policy into C headers, at build time.
 *
 * usage: compile-policy filters   the BPF programs, for the monitor
 *        compile-policy rules     the table in words, for `mayfly surface`
 *        compile-policy names     every system call's name, for wording a violation
 */
#include <linux/filter.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy.h"

#define MOST_SYSTEM_CALLS 512

static bool add_rules(scmp_filter_ctx filter, enum thread_role role)
{
    for (const struct rule *rule = policy; rule < policy + policy_length; rule++) {
        unsigned count = (rule->conditions[0].op != 0) + (rule->conditions[1].op != 0);
        if ((rule->threads & role) &&
            seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW,
                                         seccomp_syscall_resolve_name(rule->call), count,
                                         rule->conditions) < 0)
            return false;
    }
    return true;
}

static bool print_filter(const char *name, enum thread_role role)
{
    FILE *program = tmpfile();
    if (!program)
        return false;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_TRAP);
    bool compiled = filter &&
                    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0 &&
                    add_rules(filter, role) && seccomp_export_bpf(filter, fileno(program)) == 0;
    seccomp_release(filter);

    rewind(program);
    printf("static const struct sock_filter %s[] = {\n", name);
    for (struct sock_filter step; fread(&step, sizeof(step), 1, program) == 1;)
        printf("    {0x%02x, %u, %u, 0x%08x},\n", step.code, step.jt, step.jf, step.k);
    printf("};\n");
    fclose(program);
    return compiled;
}

static void print_rules(void)
{
    for (const struct rule *rule = policy; rule < policy + policy_length; rule++)
        printf("{\"%s\", \"%s\", %d, %d, \"%s\"},\n", rule->call, rule->only ? rule->only : "",
               !!(rule->threads & VCPU_THREAD), !!(rule->threads & CONTROL_THREAD), rule->reason);
}

/* One string of names, each ended by a NUL: it needs no relocations. */
static void print_names(void)
{
    for (int number = 0; number < MOST_SYSTEM_CALLS; number++) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        printf("\"%s\\0\"\n", name ? name : "unknown");
        free(name);
    }
}

int main(int argc, char **argv)
{
    /* The filters are for the kernel that runs them. Nothing is asked of the one that builds. */
    const unsigned has_kill_process = 3;
    seccomp_api_set(has_kill_process);

    const char *wanted = argc == 2 ? argv[1] : "";
    if (strcmp(wanted, "rules") == 0) {
        print_rules();
    } else if (strcmp(wanted, "names") == 0) {
        print_names();
    } else if (strcmp(wanted, "filters") != 0 || !print_filter("vcpu_filter", VCPU_THREAD) ||
               !print_filter("control_filter", CONTROL_THREAD)) {
        fprintf(stderr, "compile-policy: cannot make \"%s\"\n", wanted);
        return 1;
    }
    return 0;
}
