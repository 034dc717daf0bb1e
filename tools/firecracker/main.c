/* `mayfly firecracker`: one machine, described through Firecracker's API. */
#include <signal.h>

#include "api.h"
#include "say.h"
#include "settings.h"
#include "sockets.h"

struct settings {
    const char *socket;
    struct instance instance;
};

/* clang-format off */
static const struct flag flags[] = {
    {0, "api-sock", "PATH", take_string, offsetof(struct settings, socket),         "Where to listen; nothing may be there yet"},
    {0, "id",       "NAME", take_string, offsetof(struct settings, instance.id),    "What GET / calls the machine (anonymous-instance)"},
    {0, "accel",    "KIND", take_accel,  offsetof(struct settings, instance.accel), "auto, kvm or emulated ($MAYFLY_ACCEL, or kvm)"},
    {0},
};
/* clang-format on */

int main(int argc, char **argv)
{
    static struct settings settings;
    settings.instance = (struct instance){.id = "anonymous-instance", .plan = PLAN_DEFAULTS};
    argv += argc > 0;
    int status = flags_parse(&argv, "usage: mayfly firecracker --api-sock PATH [OPTIONS]",
                             (struct flag_group[]){{flags, &settings}, {0}});
    if (status >= 0)
        return status;
    if (*argv || !settings.socket)
        return say("give a socket and no other word, as in `mayfly firecracker --api-sock api`");

    signal(SIGPIPE, SIG_IGN);
    int listener = socket_listen(settings.socket);
    if (listener < 0)
        return say("%s", mayfly_error());
    if (!api_serve_until_started(listener, &settings.instance))
        return say("cannot serve at %s: %m", settings.socket);
    return instance_attend(&settings.instance);
}
