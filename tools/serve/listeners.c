/* Makes the listening sockets. Nothing that another server is using is ever taken from it. */
#include "listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "config.h"
#include "http.h"
#include "say.h"
#include "server_socket.h"
#include "util.h"

#define SOCKET_TYPE    (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)
#define SHORTEST_TOKEN 16
#define LONGEST_TOKEN  4096
#define SPACE          " \t\r\n"

static struct sockaddr_un place = {.sun_family = AF_UNIX};
static ino_t our_inode;

/* --- The token. It is never an argument, as anyone can read those. --- */

static int read_token(const char **token)
{
    static char text[LONGEST_TOKEN + 2];
    if (config.token_file) {
        FILE *file = fopen(config.token_file, "re");
        if (!file)
            return say("cannot read the token in %s: %m", config.token_file);
        text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
        fclose(file);
    } else if (getenv("MAYFLY_TOKEN")) {
        snprintf(text, sizeof(text), "%s", getenv("MAYFLY_TOKEN"));
    } else {
        return say("--listen needs a bearer token, in --token-file or $MAYFLY_TOKEN");
    }

    char *start = text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3);
    start += strspn(start, SPACE);
    size_t length = strcspn(start, SPACE);
    if (length < SHORTEST_TOKEN || strlen(text) > LONGEST_TOKEN ||
        start[length + strspn(start + length, SPACE)])
        return say("the token must be one word of %d to %d characters; try `openssl rand -hex 32`",
                   SHORTEST_TOKEN, LONGEST_TOKEN);
    start[length] = '\0';
    *token = start;
    return 0;
}

/* --- TCP --- */

static int listen_on_tcp(int *listener)
{
    char host[256] = "127.0.0.1";
    const char *text = config.listen, *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    int bracket = text[0] == '[' && colon && colon[-1] == ']';
    if (colon && colon > text)
        snprintf(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * bracket, text + bracket);
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
        return say("--listen must be PORT or HOST:PORT, not \"%.200s\"", text);

    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(host, port, &hints, &found);
    if (error)
        return say("cannot listen on %s: %s", text, gai_strerror(error));
    *listener = socket(found->ai_family, SOCKET_TYPE, 0);
    bool listening = *listener >= 0 &&
                     setsockopt(*listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                     bind(*listener, found->ai_addr, found->ai_addrlen) == 0 &&
                     listen(*listener, SOMAXCONN) == 0;
    int status = listening ? 0 : say("cannot listen on %s: %m", text);
    freeaddrinfo(found);
    return status;
}

static void announce_tcp(int listener)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    char host[NI_MAXHOST], port[NI_MAXSERV];
    getsockname(listener, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool six = address.ss_family == AF_INET6;
    say("listening on http://%s%s%s:%s", six ? "[" : "", host, six ? "]" : "", port);
}

/* --- The Unix socket --- */

/* A socket that refuses connections was left by a server that was killed. */
static int clear_place(void)
{
    struct stat status;
    if (lstat(place.sun_path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return say("%s exists, and is not a socket", place.sun_path);
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    bool stale = connect(probe, &place, sizeof(place)) < 0 && errno == ECONNREFUSED;
    close(probe);
    if (!stale)
        return say("another server is listening on %s", place.sun_path);
    unlink(place.sun_path);
    return 0;
}

/* Linux gives the name the socket's own mode, so there is no moment when others could connect. */
static int bind_privately(int *listener)
{
    struct stat status;
    *listener = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (*listener < 0 || fchmod(*listener, 0600) < 0 ||
        bind(*listener, &place, sizeof(place)) < 0 || listen(*listener, SOMAXCONN) < 0 ||
        stat(place.sun_path, &status) < 0)
        return say("cannot listen on %s: %m", place.sun_path);
    our_inode = status.st_ino;
    return 0;
}

/* The lock keeps two that start together from each taking the other's socket for a stale one. */
static int listen_on_unix(int *listener)
{
    int status = find_server_socket(config.socket, place.sun_path);
    if (status)
        return status;
    struct sockaddr_un copy = place;
    int directory = open(dirname(copy.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tries = 0; tries < 100 && flock(directory, LOCK_EX | LOCK_NB) < 0 && errno == EAGAIN;
         tries++)
        usleep(10000);
    if (!(status = clear_place()))
        status = bind_privately(listener);
    close(directory);
    return status;
}

int listeners_open(void)
{
    const char *token = NULL;
    int status, tcp = -1, local = -1;
    if (config.token_file && !config.listen)
        return say(
            "--token-file is for --listen; the Unix socket is guarded by its owner's rights");
    if (config.listen && ((status = read_token(&token)) || (status = listen_on_tcp(&tcp))))
        return status;
    unsetenv("MAYFLY_TOKEN"); /* the library passes MAYFLY_* on to its helpers */
    if ((status = listen_on_unix(&local)))
        return status;

    unsigned each = config.max_connections / (config.listen ? 2 : 1);
    if (!http_serve(local, NULL, each) || (config.listen && !http_serve(tcp, token, each))) {
        listeners_unlink();
        return say("cannot start serving HTTP");
    }
    if (config.accel == MAYFLY_ACCEL_EMULATED && tier_is_ready(MAYFLY_TIER_MICROVM))
        say("warning: microVMs run on an emulated host, which is slow and no security boundary; "
            "`--tier gvisor` is one, and needs no KVM");
    if (config.listen)
        announce_tcp(tcp);
    say("listening on %s", place.sun_path);
    return 0;
}

void listeners_unlink(void)
{
    struct stat status;
    if (lstat(place.sun_path, &status) == 0 && status.st_ino == our_inode)
        unlink(place.sun_path);
}
