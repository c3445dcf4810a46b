/* A cycle counter that follows the simulated clock: rdtsc is made to fault, and the handler gives its result.
 */
#include "clock.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

/* A fault in a thread that blocks its signal would kill the process. */
void allow_counter_trap(void)
{
    sigset_t fault;
    sigemptyset(&fault);
    sigaddset(&fault, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &fault, NULL);
}

#ifdef __x86_64__
/* A real counter does not start with the monotonic clock. */
#define FIRST_CYCLE (UINT64_C(1) << 50)

static void emulate_rdtsc(int number, siginfo_t *info, void *context)
{
    static const unsigned char rdtsc[] = {0x0f, 0x31};
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const void *instruction = (const void *)registers[REG_RIP]; /* NOLINT(performance-no-int-to-ptr) */
    if (info->si_code != SI_KERNEL || memcmp(instruction, rdtsc, sizeof rdtsc) != 0) {
        signal(number, SIG_DFL);
        return;
    }
    note_clock_reading();
    const uint64_t ns = simulated_now(), khz = clock_settings.counter_khz;
    const uint64_t cycles = FIRST_CYCLE + ns / 1000000 * khz + ns % 1000000 * khz / 1000000;
    registers[REG_RAX] = (greg_t)(cycles & UINT32_MAX);
    registers[REG_RDX] = (greg_t)(cycles >> 32);
    registers[REG_RIP] += (greg_t)sizeof rdtsc;
}

void start_counter(void)
{
    const struct sigaction action = {.sa_sigaction = emulate_rdtsc, .sa_flags = SA_SIGINFO};
    insist(!sigaction(SIGSEGV, &action, NULL) && !prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0), "PR_SET_TSC");
}
#else
void start_counter(void)
{
    errno = ENOTSUP;
    insist(false, "SIMCLOCK_COUNTER_KHZ needs x86-64");
}
#endif
