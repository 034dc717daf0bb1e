/* The guest's side of the network, which is init's dealings with the egress process. */
#ifndef MAYFLY_INIT_NETWORK_H
#define MAYFLY_INIT_NETWORK_H

#include "catcher.h"

/* Takes the egress process's streams. Until network_enable() there is no route to anywhere. */
int network_listen(void);

int network_enable(struct wire_reader request, struct outcome *outcome);

/* Takes charge of the attempt, and asks the host about it. */
void network_catch(const struct attempt *attempt);

/* Ends every connection, and refuses new ones until the network is enabled again. */
void network_disconnect(void);

#endif
