// The scheduler's accounts of the target's threads: see waits/messages.h for what they report.
#include "profiler/bpf/waits/lives.h"
#include "profiler/bpf/waits/locks.h"
#include "profiler/bpf/waits/sweep.h"
#include "profiler/bpf/waits/wakers.h"
