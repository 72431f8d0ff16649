// The findings on spikes, and the phrases for their causes.
#include "analyzers/catalog.h"

#define KEPT                                                                                       \
    "[{requests=0}{count:stall} that no request felt took|{count:spike} kept "                     \
    "[{requests:request}|work] waiting[{count=1}|,] for] {total_ns}"                               \
    "[{count=1} (at {longest_start_ns})| in all (worst {longest_ns} at {longest_start_ns})]."      \
    "[{goes_on?} [{count=1}It|The worst] had not ended by the end."                                \
    "|{began_before?} [{count=1}It|The worst] had begun before the start.]"
#define STEADY                                                                                     \
    "Requests were steadily slow: {steady_share} of them took {steady_ns} or more[, and the "      \
    "median "                                                                                      \
    "{p50_ns}]."
#define WHO                                                                                        \
    "[{of_tasks?}Their tasks were|{threads=1}Thread {tid}[ ({thread})] was|{threads} threads "     \
    "were|Their threads were]"
#define WAITED                                                                                     \
    "[All {pool_size} workers of a pool were busy, so new work queued. They were|" WHO "] "        \
    "{cause}.[ Lack of CPU added {runnable_share} of the wait.]\n[[{threads=1}It|They] waited "    \
    "for {holder}.]"

#define IN "[ in {stack}| in {syscall}]"
#define FILE_NAME "[ ({file})]"
#define HOLDER "[, for {holder}]"

const struct entry catalog_spikes[] = {
    {"blocked", "[{steady_share?}" STEADY "|" KEPT "]", WAITED},
    {"blocked.code", .advice = "Do that work in smaller pieces, or where requests do not wait for "
                               "it."},
    {"blocked.disk", .advice = "Move that I/O off the threads that serve requests, and see what "
                               "else was using the disk."},
    {"blocked.pipe", .advice = "See why the pipe's other end stalls. Use it without blocking, or "
                               "from a thread of its own."},
    {"blocked.peer", .advice = "See why that peer was slow. Give the call a timeout, or make it "
                               "without holding up other work."},
    {"blocked.client",
     .advice = "Do not let one client hold up others: use its socket without blocking."},
    {"blocked.child", .advice = "Start the child without waiting for it."},
    {"blocked.timer",
     .advice = "Do not sleep there. If that is a timeout, see what failed to come."},
    {"blocked.lock",
     .advice = "[{holder?}Have the holder let go sooner, or do the slow part without the lock."
               "|{of_tasks?}Find the task that held it. The probes that show holders need root, "
               "and a larger --budget if they were shed."
               "|Find who holds it: a process outside the target, a thread that has not let go "
               "yet, or one that only root can see.]"},
    {"blocked.kernel-lock",
     .advice = "[{on=mmap_lock}Map, unmap and populate memory in smaller pieces, or reuse it"
               "|Make the holder's system calls smaller, or give it a file of its own]."},
    {"blocked.pool", .advice = "Shorten what the workers wait for, or give that work a pool of its "
                               "own. A larger pool only puts the stall off."},
    {"blocked.unknown",
     .detail = "The cause is unknown. [" WHO " asleep in {waiter}, and nothing shows what for"
               "|No thread is seen to have held them up. They may have waited inside a runtime, "
               "for a lock or for an asynchronous call]."
               "[\nA hint, not proof: meanwhile a thread was {meanwhile}.]",
     .advice =
         "[{steady_share?}--only waits,hot shows what all threads did|--at {longest_start_ns} "
         "--only spikes,waits,hot shows what all threads did then]."},
    // These stand in where the finding of that kind is not made.
    {"runqueue.spike", KEPT, WAITED},
    {"throttle.spike", KEPT, WAITED},
    {"pause.spike", KEPT, WAITED},
    {"frozen.spike", KEPT, WAITED},
    {0},
};

const struct entry catalog_causes[] = {
    {"spikes.kept", KEPT "[ In [{count=1}it|them] the CPU went mostly to {rival}.]"},
    {"holder", "[pid {pid}|thread {tid}|the task that held it][ ({name})][, which was {doing}]"},
    {"cause.unknown", "cause unknown[, asleep in {stack}]"},
    {"cause.code", "running[ the system call {syscall}][ in {stack}]"},
    {"cause.disk", "waiting for the disk" FILE_NAME IN},
    {"cause.pipe", "blocked on a pipe[ to {other}]" FILE_NAME IN HOLDER},
    {"cause.peer",
     "waiting for [{on=poll}a peer|{on=socket}a peer|the peer {on}|a peer][ ({other})]" IN HOLDER},
    {"cause.client", "waiting for a slow client" IN},
    {"cause.child", "waiting for a child process[ ({other})]" IN},
    {"cause.timer", "asleep on a timer" IN},
    {"cause.lock",
     "blocked[{on=file lock} on a file lock" FILE_NAME
     "|{on=lock} on a lock|{on=GIL} on the GIL]" IN "[, until {other} let go]" HOLDER},
    {"cause.kernel-lock", "blocked on [the kernel's {on}|a lock in the kernel]" IN HOLDER},
    {"cause.idle", "idle, waiting for its own client or for work"},
    {"cause.task", "[{on=running}running |{on=asleep}asleep or waiting for I/O ]in {stack}"},
    {"cause.deadlock", "itself waiting in that chain: a deadlock"},
    {"cause.runqueue", "ready to run while [{other}|another task] had the CPU"},
    {"cause.throttle", "held back by a CPU quota"},
    {"cause.pause", "stopped for a pause[, which went to {stack}][: {why}]"},
    {"cause.frozen", "frozen from outside"},
    {0},
};
