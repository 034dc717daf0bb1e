/* The steps from a bare initramfs to a Linux that can run monitors. */
#pragma once

/* Init has nobody to return an error to: this says why on the console and stops the machine. */
_Noreturn void boot_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void boot_stop(void);

/* Returns result, unless it is negative; then it fails with "cannot <action>: <errno>". */
long must(long result, const char *action);

/* Makes the directory and its parents where they are missing, and mounts on it. */
void boot_mount(const char *source, const char *target, const char *type, unsigned long flags,
                const char *options);

void boot_load_modules(const char *role);

/* Makes the mount at path the root, mounts the kernel's file systems in it, and prepares KVM. */
void boot_enter_root(const char *path);

/* Opens a virtio serial port for reading and writing. Call it after boot_enter_root. */
int boot_open_port(unsigned number, int flags);

void boot_write_file(const char *path, const char *text);

/* Blocks SIGCHLD and returns a non-blocking signalfd for it. */
int boot_watch_children(void);

/* Lets this process, but not its children, run ahead of any number of busy guests. */
void boot_raise_priority(void);
