// What a clock event's timer costs: its interrupt, and what it adds to a context switch. The kernel
// stops the timer when its thread leaves a CPU and starts it when the thread comes back, and each
// time it has to set the hardware if no other timer is due sooner. Both are dear in a virtual
// machine, and cheap elsewhere.
#pragma once

#include <stdint.h>

struct timer_price {
    int64_t setting_ns; // for setting the hardware twice
    int64_t tick_ns;    // the kernel's own timer is due at least this often on a busy CPU
    int64_t interrupt_ns;
    int64_t calls_ns; // for starting and stopping a timer without the hardware: the kernel's speed
};

// Measures this machine, in about a millisecond. All is 0 if it cannot.
struct timer_price timer_price_measure(void);

// The mean cost for each time that a thread is given a CPU, with a sample every `period_ns`.
int64_t timer_price_per_slice_ns(struct timer_price price, int64_t period_ns);
