/* PID 1 of the emulated host. Its argument, from the kernel's command line, names its role. */
#include "boot.h"
#include "roles.h"

#include <string.h>

int main(int argc, char **argv)
{
    /* Boot options that the kernel does not know come first. */
    const char *role = argv[argc - 1];
    boot_load_modules(role);
    if (strcmp(role, "agent") == 0)
        run_agent();
    run_command();
}
