// The foreign calls of GhcStraggler.hs. Each prints when it ran, and the CPU time that it got.
#include "workload.h"

#include <stdio.h>
#include <unistd.h>

void query_database(void);
void hash_password(void);

static void print_call(const char *name, int64_t start_ns, int64_t start_cpu_ns)
{
    int64_t end_ns = now_ns();
    printf("{\"function\": \"%s\", \"tid\": %d, \"start_ns\": %ld, \"end_ns\": %ld, "
           "\"cpu_ns\": %ld}\n",
           name, gettid(), start_ns, end_ns, cpu_ns() - start_cpu_ns);
}

NAMED void query_database(void)
{
    int64_t start_cpu_ns = cpu_ns(), start_ns = now_ns();
    // The RTS's timer signal, where it uses one, cuts a sleep short.
    for (int64_t left_ns; (left_ns = start_ns + 50 * MS - now_ns()) > 0;)
        sleep_for(left_ns);
    print_call(__func__, start_ns, start_cpu_ns);
}

NAMED void hash_password(void)
{
    int64_t start_cpu_ns = cpu_ns(), start_ns = now_ns();
    compute_for(30 * MS);
    print_call(__func__, start_ns, start_cpu_ns);
}
