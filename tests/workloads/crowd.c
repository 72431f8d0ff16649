// crowd SLEEPERS: that many threads sleep, while short-lived ones come and go until stdin closes.
#include "workload.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static NAMED void *sleeper(void *unused)
{
    pause();
    return unused;
}

static NAMED void *visitor(void *unused)
{
    for (int i = 0; i < 5; i++) {
        compute(20000);
        sleep_for(10 * MS);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--)
        if (pthread_create(&thread, &small, sleeper, NULL) != 0)
            return 1;
    dprintf(1, "ready\n");
    while (poll(&(struct pollfd){0, POLLIN, 0}, 1, 3) == 0)
        pthread_create(&thread, &small, visitor, NULL);
    return 0;
}
