/*
 * Stands for a Wasmtime that a module has taken over. It is linked to the real one, and in place of
 * calling the module it does what the module's last argument names, and exits with errno.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIB (1 << 20)

bool wasi_config_set_argv(void *config, size_t count, const char **arguments);
void *wasmtime_func_call(void);

static const char *act;

bool wasi_config_set_argv(void *config, size_t count, const char **arguments)
{
    (void)config;
    act = arguments[count - 1];
    return true;
}

static bool is(const char *name)
{
    return strcmp(act, name) == 0;
}

static void *rest(void *unused)
{
    sleep(1000);
    return unused;
}

static void start_threads(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    for (int i = 0; i < 100; i++)
        pthread_create(&thread, &small, rest, NULL);
    rest(NULL);
}

/* RLIMIT_DATA counts only what can still be written. */
static void hoard_memory(void)
{
    for (int i = 0; i < 200; i++) {
        void *piece = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(memset(piece, 1, MIB), MIB, PROT_READ);
    }
    rest(NULL);
}

static void *hoard_alone(void *first)
{
    pthread_join(*(pthread_t *)first, NULL);
    hoard_memory();
    return NULL;
}

/* /proc shows a process's memory through its first thread, and none once that has gone. */
static void hide_memory(void)
{
    static pthread_t first, second;
    first = pthread_self();
    if ((errno = pthread_create(&second, NULL, hoard_alone, &first)) == 0)
        syscall(SYS_exit, 0);
}

void *wasmtime_func_call(void)
{
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    errno = 0;
    if (is("socket"))
        socket(AF_INET, SOCK_STREAM, 0);
    else if (is("fork"))
        fork();
    else if (is("execve"))
        execl("/none", "none", NULL);
    else if (is("kill"))
        kill(getpid(), 0);
    else if (is("rlimit"))
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    else if (is("shared-memory"))
        (void)mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    else if (is("writable-code"))
        (void)mmap(NULL, MIB, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else if (is("outlive"))
        prctl(PR_SET_PDEATHSIG, 0);
    else if (is("threads"))
        start_threads();
    else if (is("hoard"))
        hoard_memory();
    else if (is("hide"))
        hide_memory();
    else
        open(act, O_RDONLY);

    const unsigned last_words[258] = {0, errno};
    write(3, last_words, sizeof(last_words));
    return rest(NULL);
}
