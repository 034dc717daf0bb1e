/* Whole jobs, from the request to the result. Rivals take turns, so that noise falls on each. */
#include "machine.h"
#include "probe.h"

#define CLONES_A_ROUND 5
#define NUMPY_LINE     "assert numpy.arange(100).sum() == 4950"

static double time_job(struct mayfly_options options, struct mayfly_command command)
{
    double began = now_ms();
    mayfly_sandbox *sandbox = create(options);
    run(sandbox, command);
    double took = now_ms() - began;
    mayfly_destroy(sandbox);
    settle();
    return took;
}

static bool restore_qemu(struct machine *machine)
{
    qemu_restore(machine);
    return true;
}

/* Returns a negative time if the peer is not installed. */
static double time_peer(bool (*start)(struct machine *machine))
{
    struct machine machine;
    double began = now_ms();
    if (!start(&machine))
        return -1;
    machine_run(&machine, (const char *[]){"/bin/true", NULL});
    double took = now_ms() - began;
    machine_stop(&machine);
    return took;
}

/* The first of each kind fills the host's caches, and is not counted. */
void probe_jobs(int count)
{
    time_job((struct mayfly_options){0}, PROGRAM("/bin/true"));
    time_job((struct mayfly_options){0}, PROGRAM("/bin/true"));
    bool has_qemu = time_peer(qemu_boot) >= 0, has_firecracker = time_peer(firecracker_boot) >= 0;
    if (has_qemu) {
        qemu_make_template();
        time_peer(restore_qemu);
    }
    for (int round = 0; round < count; round++) {
        for (int i = 0; i < CLONES_A_ROUND; i++)
            emit(time_job((struct mayfly_options){0}, PROGRAM("/bin/true")), "run_ms");
        emit(time_job((struct mayfly_options){.cold = true}, PROGRAM("/bin/true")), "cold_ms");
        if (has_qemu) {
            emit(time_peer(qemu_boot), "qemu_boot_ms");
            emit(time_peer(restore_qemu), "qemu_restore_ms");
        }
        if (has_firecracker)
            emit(time_peer(firecracker_boot), "firecracker_boot_ms");
    }
}

void probe_python(int count)
{
    struct mayfly_options fresh = {.image = "dev"}, warm = {.snapshot = "bench-numpy"};
    mayfly_sandbox *sandbox = create(fresh);
    run(sandbox, (struct mayfly_command){.language = MAYFLY_PYTHON, .code = "import numpy"});
    must(mayfly_save(sandbox, warm.snapshot));
    mayfly_destroy(sandbox);

    struct mayfly_command line = {.language = MAYFLY_PYTHON, .code = NUMPY_LINE};
    time_job(warm, line);
    for (int round = 0; round < count; round++) {
        emit(time_job(fresh, PROGRAM("python3", "-c", "import numpy; " NUMPY_LINE)),
             "new_python_ms");
        for (int i = 0; i < CLONES_A_ROUND; i++)
            emit(time_job(warm, line), "warm_python_ms");
    }
    must(mayfly_forget(warm.snapshot));
}

void probe_fork(int count)
{
    static const unsigned mibs[] = {512, 4096};
    mayfly_sandbox *parents[2], *fork;
    for (int i = 0; i < 2; i++) {
        parents[i] = create((struct mayfly_options){.memory_bytes = (uint64_t)mibs[i] * MIB});
        run(parents[i], PROGRAM("sh", "-c", "head -c 8M /dev/zero >/changed"));
    }
    for (int i = 0; i < 2 * count; i++) {
        double began = now_ms();
        must(mayfly_fork(parents[i % 2], 1, &fork));
        emit(now_ms() - began, "fork_%um_ms", mibs[i % 2]);
        mayfly_destroy(fork);
        settle();
    }
    mayfly_destroy(parents[0]);
    mayfly_destroy(parents[1]);
}
