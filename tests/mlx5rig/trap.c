/*
 * CARD=trap. UAR pages stay read-only, so each store to one faults. The handler hands the bytes to the card
 * and resumes the program after the instruction. The program's own use of SIGSEGV is kept behind that.
 */
#include "rig.h"

#ifdef __x86_64__
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HAS_RESTORER = 0x04000000, MAGIC_AT = 464, SSE_AND_AVX = 6, SSE_AND_AVX_BYTES = 832 };

static struct sigaction programs;
static bool is_set;

/* libc has one of these, but its instructions would be counted as the tool's. */
void sigaction_return(void);
__asm__(".pushsection .text\n"
        ".type sigaction_return, @function\n"
        "sigaction_return: mov $15, %rax\n"
        "syscall\n"
        ".size sigaction_return, . - sigaction_return\n"
        ".popsection");

static void pass_on(siginfo_t *info, void *context)
{
    const struct sigaction action = programs;

    if ((unsigned)action.sa_flags & SA_RESETHAND)
        programs.sa_handler = SIG_DFL;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        NEXT(signal)(SIGSEGV, SIG_DFL);
        if (info->si_code <= 0)
            raise(SIGSEGV);
    } else if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(SIGSEGV, info, context);
    } else {
        action.sa_handler(SIGSEGV);
    }
}

__attribute__((noinline)) static void serve(siginfo_t *info, ucontext_t *context, const uint8_t *state)
{
    struct page *page = info->si_code > 0 ? page_around(info->si_addr) : NULL;
    uint8_t bytes[MAX_STORE];

    if (!page)
        return pass_on(info, context);
    const int error = errno;
    const size_t size = store_skip(context, state, bytes);
    host_lock();
    if (!size) {
        violation("a register was written by an instruction that the rig cannot follow");
        host_unlock();
        return pass_on(info, context);
    }
    const uint32_t rung = page_store(page, (uintptr_t)info->si_addr % UAR_BYTES, bytes, size);
    host_unlock();
    if (rung)
        card_serve(rung);
    errno = error;
}

/* The kernel puts the vector registers in the frame. Valgrind does not, but leaves them as they were. */
__attribute__((target("general-regs-only"))) static void on_fault(int number, siginfo_t *info, void *context)
{
    const uint8_t *state = (const uint8_t *)((ucontext_t *)context)->uc_mcontext.fpregs;
    _Alignas(64) uint8_t live[SSE_AND_AVX_BYTES];

    (void)number;
    if (!state || *(const uint32_t *)(state + MAGIC_AT) != FP_XSTATE_MAGIC1) {
        __asm__ volatile("xsave %0" : "=m"(live) : "a"(SSE_AND_AVX), "d"(0));
        state = live;
    }
    serve(info, context, state);
}

void trap_set(void)
{
    const struct {
        void (*handler)(int, siginfo_t *, void *);
        uint64_t flags;
        void (*restorer)(void);
        uint64_t mask;
    } action = {on_fault, SA_SIGINFO | HAS_RESTORER, sigaction_return, 0};

    if (is_set)
        return;
    NEXT(sigaction)(SIGSEGV, NULL, &programs);
    is_set = !syscall(SYS_rt_sigaction, SIGSEGV, &action, NULL, sizeof action.mask);
}

API int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number != SIGSEGV || !is_set)
        return NEXT(sigaction)(number, action, old);
    const struct sigaction before = programs;
    if (action)
        programs = *action;
    if (old)
        *old = before;
    return 0;
}

API sighandler_t signal(int number, sighandler_t handler)
{
    struct sigaction old;

    if (number != SIGSEGV || !is_set)
        return NEXT(signal)(number, handler);
    sigaction(number, &(struct sigaction){.sa_handler = handler}, &old);
    return old.sa_handler;
}

/* A fault in a thread that blocks the signal would end the process. */
static const sigset_t *sparing_faults(int how, const sigset_t *set, sigset_t *room)
{
    if (!settings.traps || !set || how == SIG_UNBLOCK)
        return set;
    *room = *set;
    sigdelset(room, SIGSEGV);
    return room;
}

API int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return NEXT(pthread_sigmask)(how, sparing_faults(how, set, &(sigset_t){0}), old);
}

API int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return NEXT(sigprocmask)(how, sparing_faults(how, set, &(sigset_t){0}), old);
}
#else
void trap_set(void)
{
}
#endif
