/* What the emulated host can be booted to do. */
#pragma once

/* Runs monitors for the daemon until the daemon goes. */
_Noreturn void run_agent(void);

/* Runs the one command that run.sh describes, and stops the machine. */
_Noreturn void run_command(void);
