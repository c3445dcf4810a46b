/* For scripts/portable. hwloc asks libudev only for the names of disks, and does without when udev_new fails.
 */
#include <stddef.h>

void *udev_new(void)
{
    return NULL;
}

/* None of these is reached. */
void udev_unref(void) __attribute__((alias("never_called")));
void udev_device_new_from_subsystem_sysname(void) __attribute__((alias("never_called")));
void udev_device_get_property_value(void) __attribute__((alias("never_called")));
void udev_device_unref(void) __attribute__((alias("never_called")));

static void never_called(void)
{
    __builtin_trap();
}
