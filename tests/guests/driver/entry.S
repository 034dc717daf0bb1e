/* The ways into a guest: for its first processor, for the others, and for an interrupt. */

#define TRAMPOLINE  0x1000
#define STACKS_END  0x90000
#define STACK_SHIFT 12

        .text
        .globl _start, on_interrupt, trampoline, trampoline_end

_start:
        mov %cr3, %rax
        mov %eax, page_tables
        sgdt segments
        mov %rsi, %rdi
        call machine_start

on_interrupt:
        push %rax
        mov $0xfee000b0, %eax           /* the APIC's end-of-interrupt register */
        movl $0, (%rax)
        pop %rax
        iretq

/* Copied to TRAMPOLINE. It goes from real mode straight to the first processor's long mode. */
        .data
        .code16
trampoline:
        lgdtl %cs:segments - trampoline
        mov $0x20, %eax                 /* PAE */
        mov %eax, %cr4
        mov %cs:page_tables - trampoline, %eax
        mov %eax, %cr3
        mov $0xc0000080, %ecx           /* EFER */
        mov $0x100, %eax                /* long mode */
        xor %edx, %edx
        wrmsr
        mov $0x80000031, %eax           /* paging and protection */
        mov %eax, %cr0
        ljmpl $0x10, $other_start
page_tables:
        .long 0
segments:
        .skip 10
trampoline_end:

        .text
        .code64
other_start:
        mov $0x18, %eax
        mov %eax, %ds
        mov %eax, %es
        mov %eax, %ss
        mov $0xfee00020, %eax           /* the APIC's ID register */
        mov (%rax), %edi
        shr $24, %edi
        mov %edi, %eax
        shl $STACK_SHIFT, %eax
        mov $STACKS_END, %esp
        sub %eax, %esp
        call machine_start_other

        .section .note.GNU-stack, "", @progbits
