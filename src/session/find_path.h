/* Finds the RDMA ports by which a server is reached, from any address of its host, and connects to it. */
#ifndef SESSION_FIND_PATH_H
#define SESSION_FIND_PATH_H

#include "session/client.h"

/* Changes client->to and the placements to the path that it took, and says which if that is not the given
 * one. */
bool find_path_and_connect(struct client *client, struct connection *connection, struct error *error);

#endif
