// Usage: pause_flood COUNT [wait]
// Makes COUNT pauses of 20 µs in bursts of 100, with 5 ms between bursts, and prints them.
// With `wait` it makes them inside pause_long, and prints only that. It prints "ready" and waits
// for a line, both before pause_long and in its middle.
#include "workload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

NAMED static void pause_briefly(void)
{
    compute_for(20 * US);
}

static void print_call(int64_t start_ns)
{
    printf("{\"start_ns\": %" PRId64 ", \"end_ns\": %" PRId64 "}\n", start_ns, now_ns());
}

static void wait_for_line(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

NAMED static void pause_long(int count)
{
    sleep_for(100 * MS);
    for (int i = 0; i < count; i++)
        pause_briefly();
    wait_for_line();
    pause_briefly();
    sleep_for(100 * MS);
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        wait_for_line();
        int64_t start_ns = now_ns();
        pause_long(atoi(argv[1]));
        print_call(start_ns);
        return 0;
    }
    for (int i = 0; argc > 1 && i < atoi(argv[1]); i++) {
        int64_t start_ns = now_ns();
        pause_briefly();
        print_call(start_ns);
        if (i % 100 == 99)
            sleep_for(5 * MS);
    }
    return 0;
}
