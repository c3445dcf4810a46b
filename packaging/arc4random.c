/* For scripts/portable. Debian's libevent takes these from glibc, which has had them only since 2.36. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

void arc4random_buf(void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = getrandom((uint8_t *)buffer + done, size - done, 0);

        if (count < 0 && errno != EINTR)
            abort();
        done += count > 0 ? (size_t)count : 0;
    }
}

uint32_t arc4random(void)
{
    uint32_t number = 0;

    arc4random_buf(&number, sizeof number);
    return number;
}
