/* HTTP, by libmicrohttpd. Each connection has a thread, so whatever blocks holds up only itself. */
#ifndef MAYFLY_SERVE_HTTP_H
#define MAYFLY_SERVE_HTTP_H

#include <stdbool.h>

/* Serves a listening socket until the process ends. With a token, requests must bear it. */
bool http_serve(int listener, const char *token, unsigned max_connections);

/* Requests whose headers have come, and whose answers have not all gone. */
unsigned http_calls_open(void);

#endif
