// The findings. To add one, write its finder and give it a row here.
#include "analyzers/catalog.h"

#include "analyzers/convoys/convoys.h"
#include "analyzers/knee/knee.h"
#include "analyzers/memory/memory.h"
#include "analyzers/pauses/pauses.h"
#include "analyzers/stalls/freezes.h"
#include "analyzers/stalls/stalls.h"

#define PAUSES(link)                                                                               \
    "{count:pause}" link " {total_ns}"                                                             \
    "[{count=1} (at {longest_start_ns})| in all (worst {longest_ns} at {longest_start_ns})]"
#define EXTENT                                                                                     \
    "[{began_before?}{goes_on?}One pause lasted throughout: it had begun before, and has not "     \
    "ended. |{goes_on?}The worst pause had not ended by the end. "                                 \
    "|{began_before?}The worst pause had begun before the start. ]"
#define STOOD_STILL " stood still in " PAUSES(", for") "[{others_were_late?}, with no late thread]"
#define STARVED "Lack of CPU prolonged " PAUSES(" by") "."
#define STARVED_THREAD                                                                             \
    "[{in_sync?}The thread that the others waited for|A thread with the pause's work to do] was "  \
    "ready to run but "
#define FEWER_THREADS "Run no more threads than there are free CPUs."

#define CHORE(doing) "Threads spent {total_ns} " doing ", outside any pause: {share} of their time."
#define CHORE_DETAIL                                                                               \
    "[At worst it took {burst_share} of one thread's {window_ns}, at {burst_start_ns}. ]"          \
    "[The longest stretch was {longest_ns}. ][{site_share} of it was for {site}.]"
#define LONGEST_WAIT "[The longest wait was {longest_ns}, at {longest_start_ns}. ]"

#define LOCK "[{lock=GIL}the GIL|the lock {lock}|the lock at {address}|a lock]"

// A program cannot change the kernel's locks, only the calls that take them.
#define IF_A_KERNEL_LOCK                                                                           \
    "{lock=mmap_lock}Map, unmap and protect memory less often, or use several processes|"          \
    "{lock=i_rwsem}Make those calls shorter, or spread them over several files|"

#define SLOW_MEMORY(cause)                                                                         \
    "Memory was slow in {count:episode}, for {total_ns} in all (worst {latency_ratio} times its "  \
    "calm latency, from {worst_start_ns} to {worst_end_ns}" cause ")."

const struct entry catalog_findings[] = {
    {"pause", "The program" STOOD_STILL ": {share} of the time.",
     EXTENT
     "[The time went to {symbols}. ][Lack of CPU explains {starved_ns} of it. ]"
     "[{may_be_starved?}Waits for a CPU that were too short to be dated may have prolonged them. ]"
     "[{collector}\n][The cause of the worst was {cause}.]",
     "Do less in each pause, or move the work out of it.", "pause", pauses_find, EACH_PAUSER},
    {"pause.thread", "A thread" STOOD_STILL ": {share} of the time."},
    {"pause.threads", "Threads" STOOD_STILL ": {share} of the worst-off one's time."},

    // Advice on the code would be a guess where the late thread's state is unknown.
    {"straggler", "One late thread held up " PAUSES(", for") ".",
     EXTENT "{culprits/\n}\n[Waiting threads wasted {spin_ns} of CPU time by spinning.]"},
    {"straggler.asleep", .advice = "Let the thread count as stopped before it blocks there.",
     "straggler.asleep straggler"},
    {"straggler.running",
     .advice = "Have that code check more often whether it has been asked to stop.",
     "straggler.running straggler"},
    {"straggler.unnamed", "Waiting for threads to stop took most of " PAUSES(", for") ".",
     EXTENT "The recording does not show which thread was late. "
            "[Any of these may be the late one.\n{suspects/\n}]",
     "[{why=no-switches}Record the live program, with context switches, to name it."
     "|{why=not-stopped}Look for a thread that has not stopped: --only waits,hot shows where each "
     "was.|{why=range}The range ends before it stopped. Give a later --to to name it."
     "|{why=sampled}Record as root, so that probes time the pauses, to name it."
     "|{why=totals}Short waits were only added up then. Record with --budget off to name it."
     "|{why=shed}Context switches were shed or lost then. Record with --budget off to name it.]"},
    // A runtime's advice on stragglers in general would blame the code.
    {"straggler.runnable", STARVED, STARVED_THREAD "had no CPU.", FEWER_THREADS,
     "straggler.runnable"},
    {"runqueue.pause", STARVED, STARVED_THREAD "had no CPU.", FEWER_THREADS, "straggler.runnable"},
    {"throttle.pause", STARVED, STARVED_THREAD "held back by a CPU quota.", "Raise the quota.",
     "throttle"},

    {"convoy",
     "A [{is_doubtful?}possible ]convoy on " LOCK
     ": [{of_tasks?}up to {threads:task} at once|{threads:thread}] "
     "[{lock_kind=spin}spun|{lock_kind=yield}yielded and retried|slept] for "
     "[{least_wasted_ns} to {wasted_ns}, at most|{wasted_ns},] {share} of "
     "their time, from {first_start_ns}.",
     "[{holder_is_seen?}It was held [by the system call {holder_syscall} ]in {holder} "
     "({holder_share} of the time held)."
     "|Its likely holder is {holder}, which the waiters ran most.|No sample shows its holder.] "
     "[For {asleep_share} of that time its holder was asleep[{of_tasks?} or waiting for I/O]. ]"
     "[For {runnable_share} of that time its holder was preempted, without a CPU. ]"
     "[They waited in {waiter}. ]"
     "[All but {least_wasted_ns} is time in the kernel, which may have gone to other calls: "
     "record as root to tell. ]"
     "[{by_name?}The lock was found by name, so it may be several.]",
     "[" IF_A_KERNEL_LOCK
     "{lock=GIL}Move that work to another process, or into code that lets go of the GIL|Do less "
     "while holding the lock, or split it into several].",
     "convoy", convoys_find, WHOLE_SERVICE},
    {"convoy.asleep",
     .advice = "[" IF_A_KERNEL_LOCK "Move the blocking call out from under the lock].",
     "convoy.asleep convoy"},
    {"convoy.runnable",
     .advice = "Run no more threads than there are CPUs, "
               "[{lock_kind=futex}and hold the lock for less|or use a lock that sleeps].",
     "convoy.runnable convoy"},

    {"growth", "Waiting for " LOCK " is growing: from {first} to {last} threads on average.",
     "It rose steadily for {rise_ns}.", "Look for a list, table or load that only grows."},
    {"growth.wait", "Waits for " LOCK " are growing: from {first} to {last} each."},
    {"growth.hold",
     "The time for which {holder} holds " LOCK " is growing: from {first} to {last} at a stretch."},
    {"growth.holding",
     "The time for which {holder} holds " LOCK " is growing: from {first} to {last} of all time."},
    {"growth.summaries",
     "Waiting for locks has grown over {rise_ns}: from {first} to {last} threads on average.",
     "That is by the summaries[{has_convoy?}. Where detail was kept, the worst convoy is on " LOCK
     "|, which do not say for which lock]."},

    {"assist", CHORE("helping the collector to mark"), CHORE_DETAIL,
     "Allocate less there, or give the collector more room.", "assist", stalls_find, EACH_POOL},
    {"sweep", CHORE("sweeping the heap for free space"), CHORE_DETAIL,
     "Allocate less there, or reuse what is allocated.", "sweep"},
    {"pause.local-gc", CHORE("in collections that stop one thread"), CHORE_DETAIL,
     "Allocate less there, or keep less alive.", "local-gc"},
    {"fault", CHORE("in page faults"), CHORE_DETAIL,
     "Reuse memory, touch it ahead of time, or use huge pages.", "fault"},

    {"frozen",
     "[{all_threads?}The process was|{frozen_threads=1}1 of {threads} threads was"
     "|{frozen_threads} of {threads} threads were] frozen from outside for {total_ns}: {share} of "
     "the time.",
     "[{count=1}The freeze is seen from {longest_start_ns} on"
     "|The longest of {count} freezes took {longest_ns}, at {longest_start_ns}].",
     "See what stops it: job control, a debugger or a profiler that attaches, a CPU limiter, or a "
     "container's pause or checkpoint.",
     .find = freezes_find},

    {"throttle",
     "A CPU quota throttled threads for {total_ns}: {share} of the time that they wanted to run.",
     LONGEST_WAIT "Its cgroup [may use {quota_ns} of CPU time in every {period_ns}"
                  "|used up its CPU time].",
     "Raise the quota, or run fewer threads at once so that it lasts through each period.",
     "throttle"},

    {"runqueue",
     "Threads waited {total_ns} for a CPU, and the program missed {share} of the CPU time that it "
     "could have used.",
     LONGEST_WAIT "[{may_be_quota?}Either other tasks had the CPUs, or a CPU quota held them back"
                  "|They were ready to run, and other tasks had the CPUs]. "
                  "[{rival} had them for {rival_share} of the waits that count. ]"
                  "[They also slept for {asleep_ns}, which may hide blocking.]",
     "See what else runs on these CPUs, and move it or lower its priority.", "runqueue"},

    {"memory", SLOW_MEMORY(""),
     "{reasons/ }[ Meanwhile: {moves/; }.]"
     "[ [{by_traffic?}The program's traffic came from|CPU time shifted to] {calls}.]\n[Hints, not "
     "proof: {hints/ }]",
     "[{settle}]", .find = memory_find, WHOLE_SERVICE},
    {"memory.self", SLOW_MEMORY(", through the program's own traffic"),
     .advice = "Move less data: copy and allocate less, or keep the working set in cache. "
               "[{settle}]"},
    {"memory.neighbour", SLOW_MEMORY(", through traffic that was not the program's"),
     .advice = "Move the program or its neighbour to another socket or host. [{settle}]"},
    {"memory.both", SLOW_MEMORY(", through the program's traffic and others' together"),
     .advice = "Move less data, or share the socket with less. [{settle}]"},

    {"steal",
     "The hypervisor stole {share} of the CPU time that this machine wanted, for {total_ns} in all "
     "(longest from {longest_start_ns} to {longest_end_ns}).",
     "Its virtual CPUs were ready to run, and the host ran something else.",
     "Check for spent CPU credits, or move to another host or to dedicated cores."},

    {"knee",
     "The cost of load has a knee between [{by_connections?}{load_low} and {load_high} connections"
     "|loads {load_low} and {load_high}], where CPU goes from {cpu_low}% to {cpu_high}% of a core.",
     "Below that, each unit of load cost {slope}% of a core, which would give {cpu_expected}%."
     "[ The extra CPU went to {calls}.]"
     "[ {spin_share} of it was seen spinning or yielding"
     "[{mostly_spinning?}|; a retry inside a runtime can look like work].]"
     "[ Past the knee, threads also waited {queued_ns} longer for a CPU.]",
     "Look in that code for a limit that this load reaches: a pool, a queue or a cache.",
     .find = knee_find, WHOLE_SERVICE},
    {"knee.spinning",
     .advice = "Make the waiters sleep instead of retrying, or enlarge what they wait for."},
    {"knee.elsewhere",
     .advice = "The extra CPU went to another process of the recording; choose it with --pid."},
    {"knee.unexplained",
     .advice = "To see what the extra CPU went to, record the program while its load crosses the "
               "knee, and import the load --into that recording."},
    {0},
};
