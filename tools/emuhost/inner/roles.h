/* What the emulated host can be booted to do. */
#pragma once

/* Runs the one command that run.sh describes, and stops the machine. */
_Noreturn void run_command(void);
