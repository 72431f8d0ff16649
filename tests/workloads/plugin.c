// A library whose work is done in a local function, which -DWORKER=NAME names.
#include "workload.h"

#ifndef WORKER
#define WORKER plugin_worker
#endif

void plugin_run(int64_t duration_ns);

NAMED static void WORKER(void)
{
    compute(200000);
}

void plugin_run(int64_t duration_ns)
{
    for (int64_t end_ns = cpu_ns() + duration_ns; cpu_ns() < end_ns;)
        WORKER();
}
