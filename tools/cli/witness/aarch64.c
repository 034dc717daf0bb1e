/* NEON. The calling convention has half of v8 to v15 kept for the caller. */
#include "vectors.h"

hold_fn hold_neon;

__asm__(".macro move_bank instruction, base\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,"
        "30,31\n"
        "    \\instruction q\\n, [\\base, #\\n * 16]\n"
        ".endr\n"
        ".endm\n"

        ".text\n"
        ".balign 4\n"
        ".globl hold_neon\n"
        "hold_neon:\n"
        "    sub sp, sp, #512\n"
        "    move_bank str, sp\n"
        "    move_bank ldr, x0\n"
        "    mov w5, #1\n"
        "    stlr w5, [x2]\n"
        "    mov x9, x1\n"
        "    mov x1, #0\n"
        "    mov x8, #101\n" /* nanosleep */
        "1:  mov x0, x4\n"
        "    svc #0\n"
        "    ldar w5, [x3]\n"
        "    cbz w5, 1b\n"
        "    move_bank str, x9\n"
        "    move_bank ldr, sp\n"
        "    add sp, sp, #512\n"
        "    ret\n");

struct vectors widest_vectors(void)
{
    return (struct vectors){"NEON", 32 * 16, hold_neon};
}
