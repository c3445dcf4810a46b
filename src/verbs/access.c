/* Explains a device that cannot be listed or opened. */
#include "verbs/access.h"

#include "util/text.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#define NODES_REMEDY                                                                                      \
    "start the container with --device /dev/infiniband, or request the RDMA device plugin's resource in " \
    "the pod"

/* The last part of the first file name that matches, or empty. */
static struct phrase first_match(const char *pattern)
{
    struct phrase name = {""};
    glob_t found;

    if (!glob(pattern, 0, NULL, &found))
        name = phrase("%s", basename(found.gl_pathv[0]));
    globfree(&found);
    return name;
}

bool explain_no_device(struct error *error)
{
    const struct phrase device = first_match("/sys/class/infiniband/*");

    if (!*device.text)
        return fail(error,
                    "this machine has no RDMA device; load the NIC's driver and ib_uverbs, or add a software "
                    "one as root: rdma link add rxe0 type rxe netdev eth0");
    if (!*first_match("/sys/class/infiniband_verbs/uverbs*").text)
        return fail(
            error, "the kernel has %s, but does not offer it to programs; run modprobe ib_uverbs on the host",
            device.text);
    if (!*first_match("/dev/infiniband/uverbs*").text)
        return fail(error, "the kernel has %s, but /dev/infiniband has no device node for it; " NODES_REMEDY,
                    device.text);
    return fail(
        error,
        "the kernel has %s, but its user-space provider is not installed here; install ibverbs-providers "
        "(Debian, Ubuntu) or libibverbs (RHEL) in this system or image",
        device.text);
}

/* A cgroup that forbids a device gives EPERM, and the node's own mode gives EACCES. */
static const char *remedy_for(int cause)
{
    if (cause == EMFILE)
        return "raise ulimit -n";
    if (cause == EPERM || cause == ENOENT)
        return NODES_REMEDY;
    return cause == EACCES ? "let this user read and write the nodes in /dev/infiniband" : "see dmesg";
}

bool explain_open_failure(const char *device, int cause, struct error *error)
{
    return fail(error, "cannot open %s: %s; %s", device,
                cause ? strerror(cause) : "its library gives no reason", remedy_for(cause));
}

bool explain_no_rdma_cm(int cause, struct error *error)
{
    if (cause != EMFILE && access("/sys/class/misc/rdma_cm", F_OK) != 0)
        return fail(error,
                    "the kernel does not offer rdma_cm; run modprobe rdma_ucm on the host, or use --tcp");
    if (cause != EMFILE && access("/dev/infiniband/rdma_cm", F_OK) != 0)
        return fail(error, "there is no /dev/infiniband/rdma_cm; start the container with --device "
                           "/dev/infiniband/rdma_cm, or use --tcp");
    return explain_open_failure("rdma_cm", cause, error);
}
