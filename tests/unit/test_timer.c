// The price of a timer, on a made-up machine: this program has its own clock and its own timers.
#include "profiler/events/timer.h"
#include "profiler/host/clock.h"

#include <glib.h>
#include <sys/timerfd.h>

enum {
    CALL_NS = 700,
    HARDWARE_NS = 9000,
    INTERRUPT_NS = 12000,
    READ_NS = 20,
    INTERRUPTED_EVERY = 7
};

static int64_t now_ns, calls, fires_ns;

int clock_gettime(G_GNUC_UNUSED clockid_t clock, struct timespec *now)
{
    now_ns += READ_NS;
    if (fires_ns && now_ns >= fires_ns) {
        now_ns += INTERRUPT_NS;
        fires_ns = 0;
    }
    *now = (struct timespec){now_ns / NS_PER_S, now_ns % NS_PER_S};
    return 0;
}

// The hardware is set only for a timer that is due before the next tick.
int timerfd_settime(G_GNUC_UNUSED int fd, G_GNUC_UNUSED int flags, const struct itimerspec *timer,
                    G_GNUC_UNUSED struct itimerspec *old)
{
    int64_t due_ns = timer->it_value.tv_nsec;
    now_ns += CALL_NS + (due_ns > 0 && due_ns < NS_PER_MS ? HARDWARE_NS : 0);
    if (++calls % INTERRUPTED_EVERY == 0)
        now_ns += calls * NS_PER_MS;
    fires_ns = due_ns ? now_ns + due_ns : 0;
    return 0;
}

static void test_the_price_is_the_hardware_s_despite_interruptions(void)
{
    struct timer_price price = timer_price_measure();
    g_assert_cmpint(price.setting_ns, ==, HARDWARE_NS);
    g_assert_cmpint(price.interrupt_ns, ==, 2 * (INTERRUPT_NS + READ_NS)); // with cold caches
    g_assert_cmpint(price.calls_ns, ==, 2 * CALL_NS + READ_NS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/timer/price", test_the_price_is_the_hardware_s_despite_interruptions);
    return g_test_run();
}
