// All that is told besides findings: what was and was not examined, warnings, and the parts of
// other facts.
#include "analyzers/catalog.h"

#define NOT_IN_INPUT "The input does not show them. Record the program to see them."
#define NO_CALM_TIME "record for longer, or on a calm machine of this kind."
#define PARTLY(what)                                                                               \
    what " in {share} of the time", .advice = "The source was off then, or lost records."
#define RISE " rose from {from} to {to}."
#define MISMATCH "Samples account for {sampled_ns} of CPU time, and the kernel for {cpu_ns}. "

const struct entry catalog_notices[] = {
    // What was examined. After a dot comes why it, or a part of it, was not.
    {"pauses", "pauses"},
    {"pauses.limit", .advice = "{note}"},
    {"pauses.no-source",
     .advice = "No source of pauses is known. If a function stops the world, record with --pause "
               "FUNCTION.",
     "no-pauses"},
    {"pauses.import", .advice = "The input has none. Import a GC log, or record the program.",
     "no-pauses"},
    {"pauses.partly", PARTLY("pauses")},
    {"locks", "lock convoys"},
    {"locks.partly", PARTLY("lock convoys")},
    {"locks.no-samples", .advice = "The input has no samples. Record the program to see them."},
    {"locks.no-times", .advice = "The samples have no times. 'perf script -F +time' prints them."},
    {"locks.by-name", "spin locks with well-known names"},
    {"locks.no-code", "other locks",
     .advice = "The input has no machine code or registers. Record the program to see them."},
    {"locks.no-sleep-stacks", "locks that sleep",
     .advice = "The stacks of sleeping threads could not be read. Record as root."},
    {"locks.no-callers", "some locks that sleep",
     .advice = "The callers of their futex waits could not be read. Record as root."},
    {"locks.runtime", "the runtime's own locks",
     .advice = "Their waiters are parked inside the runtime, out of the kernel's sight.",
     "unexamined"},
    {"locks.runtime-partly", PARTLY("the runtime's own locks")},
    {"locks.unknown-spin", "spinning, cause unknown",
     .advice =
         "{total_ns} of CPU time ({share}) went to pausing or yielding, [as in {stack}, ]with "
         "no sign of what for."},
    {"locks.kept", "a lock that was not seen to change hands",
     .advice =
         "{threads} threads kept trying for it, and slept {total_ns} in all[, as in {stack}]. "
         "Either they stand by, or one thread starves them."},
    {"assists", "GC assists"},
    {"assists.partly", PARTLY("GC assists")},
    {"sweeping", "sweeping"},
    {"sweeping.partly", PARTLY("sweeping")},
    {"local-gc", "threads' own collections"},
    {"local-gc.partly", PARTLY("threads' own collections")},
    {"faults", "page faults"},
    {"faults.partly", PARTLY("page faults")},
    {"faults.no-kernel-samples",
     .advice = "They are timed by samples in the kernel, which were not taken. Record as root."},
    {"faults.import", .advice = NOT_IN_INPUT},
    {"cpu-waits", "waits for a CPU"},
    {"cpu-waits.partly", PARTLY("waits for a CPU")},
    {"cpu-waits.no-switches", .advice = "No context switches were recorded."},
    {"cpu-waits.import", .advice = NOT_IN_INPUT},
    {"quotas", "CPU quotas"},
    {"quotas.partly", PARTLY("CPU quotas")},
    {"quotas.no-cgroup", .advice = "The cgroup's statistics were not read."},
    {"quotas.import", .advice = NOT_IN_INPUT},
    {"blocking", "blocking",
     .advice = "Without their stacks, sleeps on a disk, a pipe or a peer count as idle."},
    {"blocking.partly", PARTLY("blocking")},
    {"requests", "slow requests"},
    {"requests.partly", PARTLY("slow requests")},
    {"held-requests",
     "{count:request} that the server held with no thread busy (longest "
     "{longest_ns})",
     .advice = "Long polls look like that, and so does a slow asynchronous handler."},
    {"freezes", "freezes"},
    {"freezes.no-source",
     .advice = "The recording does not tell a stopped thread from a sleeping one."},
    {"freezes.gap", "freezes in {total_ns}",
     .advice = "The recorder did not run then. It may have been frozen together with the program."},
    {"freezes.no-cgroup", "the cgroup freezer", .advice = "The program's cgroup was not in view."},
    {"latency", "memory latency"},
    {"latency.no-canary",
     .advice = "The recording has no readings of memory latency; record for a second or more, "
               "without --no-canary."},
    {"latency.few-readings",
     .advice = "The canary has too few readings here; record for a second or more."},
    {"latency.partly", "memory latency[ in {share} of the time]",
     .advice = "The canary ran for only a part of the time."},
    {"latency.always-high",
     .advice = "Memory latency was high throughout, with no calm time to compare it "
               "with; " NO_CALM_TIME},
    {"latency.briefly-low",
     .advice = "Memory was much faster for a short while, so its usual latency may be a slow "
               "one; " NO_CALM_TIME},
    {"latency.often-high",
     .advice = "Memory latency was often high, but never for long enough to make an episode; see "
               "'stallscope plot --kind memory'."},
    {"latency.numa",
     .advice = "Latency was normal where it was measured, but the program may use another NUMA "
               "node; start the recorder under 'numactl --cpunodebind' on the program's node."},
    {"cpu-steal", "CPU steal"},
    {"load", "the cost of load"},
    {"load.few-loads", .advice = "A knee needs CPU at five loads or more."},

    // Warnings.
    {"incomplete", "The recording was cut off, or is still being written."},
    {"lost-records", "[{count=1}1 record was|{count} records were|Some records were] lost "
                     "({sources}), over {total_ns}. What depends "
                     "on them leaves that time out."},
    {"oversampled", MISMATCH "The recording does not show why."},
    {"oversampled.steal",
     MISMATCH "A virtual machine's samples include time that its host took away."},
    {"undersampled",
     MISMATCH "Threads that run for less than a sample period on each CPU are missed."},
    {"undersampled.kernel",
     MISMATCH "Time in the kernel was not sampled; record as root to see it."},
    {"custom-curve",
     "The recording has no evidence of {kinds}, so the custom curve leaves that out."},
    {"custom-curve.none", "The recording has no evidence of {kinds}, so there is no custom curve."},
    {"sampled-pauses", "Pauses are estimated from samples, so short ones are missed, and long ones "
                       "may be split."},
    {"cut-stacks", "{share} of the stacks are cut short, so outer callers' totals are too low."},
    {"unnamed-code",
     "{file} has no names for the functions that take {share} of the time on a CPU or blocked. "
     "Install its debug symbols (its package's -dbgsym or -debuginfo[, of build id {build_id}]), "
     "set DEBUGINFOD_URLS, or run a build that is not stripped; then record again."},
    {"unnamed-code.jit",
     "Compiled code with no name takes {share} of the time on a CPU or blocked. Record with the "
     "right to trace the process, or have its runtime write a perf map, as node does with "
     "--perf-basic-prof and .NET with DOTNET_PerfMapEnabled=3."},

    // Warnings on a comparison.
    {"one-sided", "Not every run was examined for {kinds}, so figures that depend on that are not "
                  "judged. Record all with the same options and privileges."},
    {"crowding-differs", "Threads waited for a CPU more on one side than on the other. If other "
                         "programs caused that, other figures may only follow it."},
    {"steal-differs", "The hypervisor stole more CPU time on one side than on the other. Other "
                      "figures may only follow that."},
    {"names-differ",
     "The processes have different names. If they are the wrong ones, choose with --pid."},
    {"processors-differ", "The runs had different numbers of processors."},

    // Parts of other facts.
    {"subject", "[{name}|A process][{processes=1}[ (pid {pid})]| ({processes} processes)]:"},
    {"name", "{name}"},
    {"symbol", "{symbol} ({share})"},
    {"call", "{stack} ({share}[{in_kernel?}, in the kernel[ under {kernel_symbol}]])"},
    {"move", "{name} {from} to {to}"},
    {"thread", "[Thread {tid}|A thread] [was {state}[ in {stack}|, with no stack recorded]"
               "|stopped last, and what it was doing is unknown][ ({count:pause}, {total_ns})]."},

    {"phase", "[Moved: {moves/; }.|Using {cpus}[, {kernel_share} of it in the kernel].]\n"
              "[[{compared?}Grew, as shares of its CPU time|Most CPU time]: {calls}.]"},
    {"phase.plain", "Nothing stands out."},

    // Why an episode of slow memory has its verdict, what would settle it, and hints.
    {"reasons", "{reasons/ }"},
    {"reason.latency", "A load from memory took {latency_ns}, against {calm_ns} in calm time."},
    {"reason.machine-traffic", "The machine's traffic went from {from} to {to}."},
    {"reason.own-traffic", "The program's estimated traffic went from {from} to {to}."},
    {"reason.no-counter",
     "With no counter of the program's traffic, the evidence cannot tell whose it was."},
    {"reason.no-rise", "Traffic did not rise, so bandwidth does not explain it."},
    {"reason.small-rise", "That is too small a rise to blame, and too large to acquit."},
    {"reason.writes", "The rise was mostly writes, which no counter traces to a process."},
    {"reason.summed", "These controllers count reads and writes together, which leaves the "
                      "program's share open."},
    {"reason.faults",
     "But its page faults rose, and the estimate may lack the writes that clear fresh pages."},
    {"reason.kernel-time", "But its time in the kernel rose, and was not counted."},
    {"reason.prefetches", "That estimate lacks some prefetches, so it cannot acquit the program."},
    {"reason.unproven", "These counters are not known to be right on this processor."},
    {"reason.reads-only", "That estimate lacks any non-temporal stores and DMA."},
    {"settle.root", "Recording as root would count that too."},
    {"settle.doctor",
     "'stallscope doctor --memory' on that machine would show whether to believe them."},
    {"settle.alone", "Recording the program alone on a calm machine would settle it."},
    {"settle.controllers", "The memory controllers' counters would show what others added; "
                           "'stallscope doctor' says how to get them."},
    {"settle.counters", "Recording on a machine with hardware counters would settle it; so would "
                        "an idle instance beside this one that is slow at the same times."},
    {"hint.own-faults", "The program's own page faults" RISE},
    {"hint.own-cpu", "The program's own user time" RISE},
    {"hint.others-cpu", "Other local processes' CPU" RISE},
    {"hint.others-faults", "Other local processes' page faults" RISE},
    {"hint.pressure", "This machine's memory pressure" RISE},
    {"hint.process", "Another local process, {name}, used {cpus} more than in calm time."},
    {"hint.own-calm", "The program's own page faults and user time did not rise."},
    {"hint.machine-calm",
     "This machine was otherwise calm. That leaves code that moved more data in the same CPU time "
     "or, in a virtual machine, another tenant of the host."},

    // Why a condition holds, does not, or cannot be decided. Each is a clause.
    {"condition.no-process", "the recording has no process in that range"},
    {"condition.partly", "{seen}, but only {examined_share} of the time was examined"},
    {"condition.lower-bound", "{seen}, but the source is known to miss some stalls"},
    {"condition.pause", "the longest pause was {longest_ns}, at {start_ns}"},
    {"condition.pause.none", "there was no pause"},
    {"condition.pause.no-source",
     "the recording has no source of pauses; record with --pause FUNCTION"},
    {"condition.pause.coarse", "pauses were sampled, and too coarsely for that; record as root"},
    {"condition.spike", "the longest spike was {longest_ns}, at {start_ns}[: {cause}]"},
    {"condition.spike.none", "there was no spike"},
    {"condition.spike.no-source", "the recording shows neither requests nor the turns of threads "
                                  "that wait for work; record as root"},
    {"condition.mmu",
     "the {curve} curve's worst {window_ns} had utilization {utilization}, at {start_ns}"},
    {"condition.mmu.no-curve",
     "the recording has no {curve} curve; it needs [{curve=effective}context switches"
     "|{curve=service}requests, or threads that wait for work"
     "|{curve=main-thread}a runtime whose threads pause one by one"
     "|{curve=custom}--include, with kinds that were recorded|a source of pauses, such as "
     "--pause]"},
    {"condition.mmu.coarse", "the {curve} curve is sampled, and has no window under {shortest_ns}; "
                             "choose a longer one, or the stw curve"},
    {"condition.mmu.broken",
     "no unbroken part of the {curve} curve is long enough; choose a shorter window"},
    {"condition.convoy", "convoys wasted {wasted_ns}, which is {share} of CPU time[{processes=1}| "
                         "in {processes} processes]"},
    {"condition.convoy.yields",
     "{seen}, but part of that may have gone to other calls than yields; record as root"},
    {"condition.convoy.none", "there was no convoy"},
    {"condition.convoy.no-source", "the recording has no evidence of lock waits"},
    {"condition.convoy.some-locks",
     "{seen}, but some kinds of lock could not be examined; record as root"},
    {"condition.convoy.runtime", "{seen}, but the runtime's own locks were not examined"},
    {"condition.memory", "memory was slow for {length_ns}, from {start_ns}"},
    {"condition.memory.calm", "memory was not slow"},
    {0},
};
