/* Memory barriers between the CPU and a PCIe device. C11's atomics order memory only between CPUs. */
#ifndef UTIL_BARRIERS_H
#define UTIL_BARRIERS_H

#include "util/base.h"

#if defined(__x86_64__)
#define HAS_DEVICE_BARRIERS true
#define TO_DEVICE_BARRIER ""
#define FROM_DEVICE_BARRIER "lfence"
#define REGISTER_BARRIER "sfence"
#elif defined(__aarch64__)
#define HAS_DEVICE_BARRIERS true
#define TO_DEVICE_BARRIER "dmb oshst"
#define FROM_DEVICE_BARRIER "dmb oshld"
#define REGISTER_BARRIER "dsb st"
#else
/* The code that uses them still compiles, and must not run. */
#define HAS_DEVICE_BARRIERS false
#define TO_DEVICE_BARRIER ""
#define FROM_DEVICE_BARRIER ""
#define REGISTER_BARRIER ""
#endif

/* The device sees earlier stores to memory before later ones. */
ALWAYS_INLINE void to_device_barrier(void)
{
    __asm__ volatile(TO_DEVICE_BARRIER : : : "memory");
}

/*
 * After a load that shows that the device has written something, later loads see all that it wrote before.
 * x86-64 orders loads anyway, but without the fence it could read the cycle counter ahead of that load.
 */
ALWAYS_INLINE void from_device_barrier(void)
{
    __asm__ volatile(FROM_DEVICE_BARRIER : : : "memory");
}

/*
 * A device's registers are write-combining memory, which nothing else orders. Before a store to one, this
 * makes earlier stores visible first. After the store, it sends the store on its way.
 */
ALWAYS_INLINE void register_barrier(void)
{
    __asm__ volatile(REGISTER_BARRIER : : : "memory");
}

#endif
