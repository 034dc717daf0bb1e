/* SSE, AVX, or AVX-512 with its masks. */
#include "vectors.h"

hold_fn hold_sse, hold_avx, hold_avx512;

__asm__(".macro move_bank store, instruction, bank, count, size, start=0\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,"
        "30,31\n"
        ".if \\n < \\count && \\store\n"
        "    \\instruction %\\bank\\n, \\start + \\n * \\size(%r9)\n"
        ".elseif \\n < \\count\n"
        "    \\instruction \\start + \\n * \\size(%rdi), %\\bank\\n\n"
        ".endif\n"
        ".endr\n"
        ".endm\n"

        ".macro define_hold name, instruction, bank, count, size, masks\n"
        ".globl \\name\n"
        "\\name:\n"
        "    move_bank 0, \\instruction, \\bank, \\count, \\size\n"
        "    move_bank 0, kmovw, k, \\masks, 2, 2048\n"
        "    movl $1, (%rdx)\n"
        "    mov %rsi, %r9\n"
        "    mov %rcx, %r10\n"
        "    mov %r8, %rdi\n"
        "    xor %esi, %esi\n"
        "1:  mov $35, %eax\n" /* nanosleep */
        "    syscall\n"
        "    cmpl $0, (%r10)\n"
        "    je 1b\n"
        "    move_bank 1, \\instruction, \\bank, \\count, \\size\n"
        "    move_bank 1, kmovw, k, \\masks, 2, 2048\n"
        "    ret\n"
        ".endm\n"

        ".text\n"
        "define_hold hold_sse, movdqu, xmm, 16, 16, 0\n"
        "define_hold hold_avx, vmovdqu, ymm, 16, 32, 0\n"
        "define_hold hold_avx512, vmovdqu64, zmm, 32, 64, 8\n");

struct vectors widest_vectors(void)
{
    if (__builtin_cpu_supports("avx512f"))
        return (struct vectors){"AVX-512", 32 * 64 + 8 * 2, hold_avx512};
    if (__builtin_cpu_supports("avx"))
        return (struct vectors){"AVX", 16 * 32, hold_avx};
    return (struct vectors){"SSE", 16 * 16, hold_sse};
}
