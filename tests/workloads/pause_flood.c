// Usage: pause_flood COUNT
// Makes COUNT pauses of 20 µs in bursts of 100, with 5 ms between bursts, and prints them.
#include "workload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

NAMED static void pause_briefly(void)
{
    compute_for(20 * US);
}

int main(int argc, char **argv)
{
    for (int i = 0; argc > 1 && i < atoi(argv[1]); i++) {
        int64_t start_ns = now_ns();
        pause_briefly();
        printf("{\"start_ns\": %" PRId64 ", \"end_ns\": %" PRId64 "}\n", start_ns, now_ns());
        if (i % 100 == 99)
            sleep_for(5 * MS);
    }
    return 0;
}
