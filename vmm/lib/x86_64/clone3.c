/* The clone3 system call on x86-64. */
#include <linux/sched.h>
#include <sys/syscall.h>

#include "arch.h"

long arch_clone3(struct clone_args *arguments, int (*start)(void *), void *argument)
{
    long result = SYS_clone3;
    __asm__ volatile("syscall\n"
                     "test %%rax, %%rax\n"
                     "jnz 1f\n"
                     "mov %[argument], %%rdi\n"
                     "call *%[start]\n"
                     "1:"
                     : "+a"(result)
                     : "D"(arguments),
                       "S"(sizeof(*arguments)), [argument] "d"(argument), [start] "b"(start)
                     : "rcx", "r11", "memory");
    return result;
}
