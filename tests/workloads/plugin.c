// A library whose work is done in the function that -DWORKER=NAME names. It is local, unless
// -DLINKAGE=extern.
#include "workload.h"

#ifndef WORKER
#define WORKER plugin_worker
#endif
#ifndef LINKAGE
#define LINKAGE static
#endif

void plugin_run(int64_t duration_ns);

NAMED LINKAGE void WORKER(void)
{
    compute(200000);
}

void plugin_run(int64_t duration_ns)
{
    for (int64_t end_ns = cpu_ns() + duration_ns; cpu_ns() < end_ns;)
        WORKER();
}
