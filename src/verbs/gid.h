/* A device's GID table. */
#ifndef VERBS_GID_H
#define VERBS_GID_H

#include "util/text.h"
#include "verbs/compat.h"

/* The GIDs of all its ports, and of every network namespace. The caller frees the list. */
size_t gids_list(struct ibv_context *context, struct ibv_gid_entry **list);

/* False for a RoCE GID whose netdev is in another network namespace, as the host's are for a container. */
bool gid_is_in_this_namespace(const struct ibv_gid_entry *entry);

#define NO_GID_IN_NAMESPACE                                                                            \
    "has no GID in this network namespace; give the container the host's network (--network host, or " \
    "hostNetwork: true), or a netdev of this port (SR-IOV or macvlan)"

struct phrase gid_show(const struct ibv_gid_entry *entry);
const char *gid_type_name(const struct ibv_gid_entry *entry);

#endif
