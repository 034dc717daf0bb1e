/* The server's sockets, and the token that guards the one on TCP. */
#ifndef MAYFLY_SERVE_LISTENERS_H
#define MAYFLY_SERVE_LISTENERS_H

/* Starts serving, and says where. Returns 0, or an exit status once the cause has been said. */
int listeners_open(void);

/* Takes the Unix socket's name away. */
void listeners_unlink(void);

#endif
