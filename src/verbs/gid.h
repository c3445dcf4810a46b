/* A device's GID table. */
#ifndef VERBS_GID_H
#define VERBS_GID_H

#include "util/text.h"
#include "verbs/compat.h"

/* The GIDs of all its ports, and of every network namespace. The caller frees the list. */
size_t gids_list(struct ibv_context *context, struct ibv_gid_entry **list);

/* False for a RoCE GID whose netdev is in another network namespace, as the host's are for a container. */
bool gid_is_in_this_namespace(const struct ibv_gid_entry *entry);

struct phrase gid_show(const struct ibv_gid_entry *entry);
const char *gid_type_name(const struct ibv_gid_entry *entry);

#endif
