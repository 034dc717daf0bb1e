/* The clone3 system call on arm64. */
#include <linux/sched.h>
#include <sys/syscall.h>

#include "arch.h"

/* The kernel changes only x0, in the parent and in the child. */
long arch_clone3(struct clone_args *arguments, int (*start)(void *), void *argument)
{
    register long result __asm__("x0") = (long)arguments;
    register long size __asm__("x1") = sizeof(*arguments);
    register long number __asm__("x8") = SYS_clone3;
    __asm__ volatile("svc #0\n"
                     "cbnz x0, 1f\n"
                     "mov x0, %[argument]\n"
                     "blr %[start]\n"
                     "1:"
                     : "+&r"(result)
                     : "r"(size), "r"(number), [argument] "r"(argument), [start] "r"(start)
                     : "memory");
    return result;
}
