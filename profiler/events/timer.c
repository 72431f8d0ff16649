#include "profiler/events/timer.h"

#include "profiler/host/clock.h"
#include "profiler/host/host.h"

#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define TRIALS 15
#define SOON_NS (300 * NS_PER_US) // nearly always before any other timer
#define LATE_NS (900 * NS_PER_MS) // never
#define AT_ONCE_NS (30 * NS_PER_US)
// The trials follow each other closely. A clock's interrupt finds its caches cold, in the host too.
#define COLD_FACTOR 2

// The median time to start a timer and stop it again.
static int64_t start_and_stop_ns(int fd, int64_t due_in_ns)
{
    int64_t took_ns[TRIALS];
    for (int i = 0; i < TRIALS; i++) {
        int64_t before_ns = clock_now_ns();
        timerfd_settime(fd, 0, &(struct itimerspec){.it_value.tv_nsec = due_in_ns}, NULL);
        timerfd_settime(fd, 0, &(struct itimerspec){0}, NULL);
        took_ns[i] = clock_now_ns() - before_ns;
    }
    qsort(took_ns, TRIALS, sizeof *took_ns, time_compare);
    return took_ns[TRIALS / 2];
}

// The median of the longest time that a loop is held up while a timer goes off.
static int64_t interrupt_ns(int fd)
{
    int64_t took_ns[TRIALS] = {0};
    for (int i = 0; i < TRIALS; i++) {
        timerfd_settime(fd, 0, &(struct itimerspec){.it_value.tv_nsec = AT_ONCE_NS}, NULL);
        int64_t now_ns = clock_now_ns();
        for (int64_t end_ns = now_ns + 2 * AT_ONCE_NS; now_ns < end_ns;) {
            int64_t before_ns = now_ns;
            now_ns = clock_now_ns();
            took_ns[i] = MAX(took_ns[i], now_ns - before_ns);
        }
    }
    qsort(took_ns, TRIALS, sizeof *took_ns, time_compare);
    return took_ns[TRIALS / 2];
}

static struct timer_price measure(void)
{
    struct timer_price price = {0};
    struct timespec tick;
    int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (fd < 0)
        return price;
    if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0) {
        int64_t soon_ns = start_and_stop_ns(fd, SOON_NS), late_ns = start_and_stop_ns(fd, LATE_NS);
        price = (struct timer_price){MAX(0, soon_ns - late_ns), tick.tv_nsec,
                                     COLD_FACTOR * interrupt_ns(fd), late_ns};
    }
    close(fd);
    return price;
}

struct timer_price timer_price_measure(void)
{
    struct timer_price price = {0};
    HOST_ASSIGN(price, measure(), "timer price");
    return price;
}

int64_t timer_price_per_slice_ns(struct timer_price price, int64_t period_ns)
{
    // A long period is the next timer only while what is left of it is shorter than a tick.
    return period_ns <= price.tick_ns ? price.setting_ns
                                      : price.setting_ns * price.tick_ns / period_ns;
}
