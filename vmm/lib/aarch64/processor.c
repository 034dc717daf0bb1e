/* Asks an arm64 processor what it is. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "arch.h"
#include "descriptors.h"

static char name[PROCESSOR_NAME_MAX];

/* The first core's. Where cores differ, the register itself would depend on where we ran. */
static unsigned long model(void)
{
    char text[32] = "";
    SCOPED int file =
        open("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", O_RDONLY | O_CLOEXEC);
    const unsigned long revisions = 0x00f0000f;
    return read(file, text, sizeof(text) - 1) > 0 ? strtoul(text, NULL, 16) & ~revisions : 0;
}

/*
 * A guest's counter cannot be scaled, and a snapshot is cut to the host's pages. Later capabilities
 * are left out, as each new kernel adds to them; KVM has the last word when a snapshot is restored.
 */
static void ask_processor(void)
{
    uint64_t hertz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
    snprintf(name, sizeof(name),
             "arm64 model %lx with features %08" PRIx32 ", a %" PRIu64
             " Hz counter and %d KiB pages",
             model(), (uint32_t)(getauxval(AT_HWCAP) & ~HWCAP_EVTSTRM), hertz, getpagesize() >> 10);
}

/* KVM is part of the kernel, which makes /dev/kvm only if it was started as a hypervisor. */
int arch_probe_processor(void)
{
    return 0;
}

const char *arch_processor_name(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_processor);
    return name;
}
