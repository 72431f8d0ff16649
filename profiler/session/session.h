// What the profiler offers its sources.
#pragma once

#include "profiler/options.h"
#include "profiler/session/listener.h"
#include "profiler/session/prices.h"
#include "profiler/session/source.h"

// Every record from before this time has been delivered.
int64_t session_horizon_ns(const struct session *session);

const struct profiler_options *session_options(const struct session *session);
struct writer *session_writer(struct session *session);
struct stacks *session_stacks(struct session *session);
// The pid of a launched command from `start` on; else 0.
pid_t session_pid(const struct session *session);
// The living processes (struct live_process). There may be none.
const GPtrArray *session_processes(const struct session *session);
// NULL if `pid` is not one of them.
struct live_process *session_process(const struct session *session, pid_t pid);
// NULL if `tid` is not a living thread of the target.
struct live_thread *session_thread(struct session *session, pid_t tid);
// The pids (pid_t) of the living processes and of a launched command: where to look for threads.
GArray *session_pids(const struct session *session);
// Whether a launched command waits to be released.
bool session_awaits_exec(const struct session *session);

// As feed_offers.
bool session_offers(struct session *session, const struct hook *hook, GError **error);
// As the feed's `tune` and `iterate`, for an object that it offers.
void session_tune(struct session *session, const char *object, const void *parameters, size_t size);
GString *session_iterate(struct session *session, const char *object, const char *program);

// As the feed's, for use inside a question to the host. They give -1 and false if it has no
// tallies.
int session_tally(struct session *session, const struct perf_event_attr *attr, GError **error);
bool session_read_tallies(struct session *session, struct tally sums[TALLY_LIMIT]);

// As the feed's. False if it cannot read Python frames.
bool session_describe_python(struct session *session, pid_t pid,
                             const struct python_layout *layout);

// Unwinds `capture`, lets the sources inspect it, and writes a sample of `event`, whose id and kind
// are filled in. Returns the stack's id.
uint32_t session_sample(struct session *session, struct live_thread *thread,
                        const struct event *event, int64_t weight, const struct capture *capture);

// Writes a switch row and tells the sources.
void session_switch(struct session *session, struct live_thread *thread, enum thread_state state,
                    int64_t time_ns);

// Records how many processors the process's runtime uses, if that has changed.
void session_set_processors(struct session *session, struct live_process *process, int count,
                            int64_t time_ns);

// The most to copy of a stack. Under the bpf engine it rises once the target's outgrow it.
uint32_t session_stack_bytes(const struct session *session);

// The time between clock samples, as the budget has lengthened it.
int64_t session_period_ns(const struct session *session);

// How many rows of long waits can be afforded each second, if one costs the target `row_cost_ns` on
// the reference machine of prices.c. INFINITY if there is no budget.
double session_wait_rate(const struct session *session, int64_t row_cost_ns);

// Tells the budget how busy the machine is.
void session_set_load(struct session *session, const struct machine_load *load);
// As budget_recall.
void session_recall(struct session *session, enum tier tier);
// Counts what a source has cost the target other than by its listeners' hits.
void session_charge(struct session *session, int64_t cost_ns);
// The same for hooks that every process runs: `any_ns` is what all paid to enter them, and
// `target_ns` what the target paid besides. Both are at the prices of the reference machine.
void session_charge_hooks(struct session *session, enum tier tier, int64_t any_ns,
                          int64_t target_ns);
// Counts what our events added to `count` more occasions on which the thread was given a CPU.
void session_charge_slices(struct session *session, const struct live_thread *thread,
                           int64_t count);
