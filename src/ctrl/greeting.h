/* The first messages of a control connection: the protocol's version, and each end's proof of the key. */
#ifndef CTRL_GREETING_H
#define CTRL_GREETING_H

#include "ctrl/channel.h"
#include "ctrl/key.h"

struct greeting {
    int64_t protocol;
    int64_t wants_port_list; /* from a client, in place of a session */
    struct bytes challenge;  /* empty from an end without a key */
};

bool greeting_decode(struct bytes in, struct greeting *greeting, struct error *error);

/* The server proves the key only after the client has, so a stranger gets nothing to try guesses on. */
bool greet_server(struct ctrl *ctrl, const struct key *key, bool wants_port_list, int64_t timeout,
                  struct error *error);
bool greet_client(struct ctrl *ctrl, const struct key *key, bool *wants_port_list, int64_t timeout,
                  struct error *error);

#endif
