#include "profiler/session/session.h"

#include "profiler/session/state.h"
#include "profiler/session/tasks.h"

#include <sys/eventfd.h>

int64_t session_horizon_ns(const struct session *session)
{
    return session->horizon_ns;
}

const struct profiler_options *session_options(const struct session *session)
{
    return session->options;
}

struct writer *session_writer(struct session *session)
{
    return session->writer;
}

struct stacks *session_stacks(struct session *session)
{
    return session->stacks;
}

pid_t session_pid(const struct session *session)
{
    return session->command_pid;
}

const GPtrArray *session_processes(const struct session *session)
{
    return tasks_processes(session->tasks);
}

struct live_process *session_process(const struct session *session, pid_t pid)
{
    return tasks_process(session->tasks, pid);
}

struct live_thread *session_thread(struct session *session, pid_t tid)
{
    return tasks_thread(session->tasks, tid);
}

GArray *session_pids(const struct session *session)
{
    return tasks_pids(session->tasks, session->command_pid);
}

bool session_awaits_exec(const struct session *session)
{
    return session->before_exec;
}

bool session_offers(struct session *session, const struct hook *hook, GError **error)
{
    return feed_offers(session->feed, hook, error);
}

void session_tune(struct session *session, const char *object, const void *parameters, size_t size)
{
    session->feed->class->tune(session->feed, object, parameters, size);
}

GString *session_iterate(struct session *session, const char *object, const char *program)
{
    return session->feed->class->iterate(session->feed, object, program);
}

int session_tally(struct session *session, const struct perf_event_attr *attr, GError **error)
{
    struct feed *feed = session->feed;
    return feed->class->tally ? feed->class->tally(feed, attr, error) : -1;
}

bool session_read_tallies(struct session *session, struct tally sums[TALLY_LIMIT])
{
    struct feed *feed = session->feed;
    return feed->class->read_tallies && feed->class->read_tallies(feed, sums);
}

bool session_describe_python(struct session *session, pid_t pid, const struct python_layout *layout)
{
    struct feed *feed = session->feed;
    if (feed->class->describe_python)
        feed->class->describe_python(feed, pid, layout);
    return feed->class->describe_python;
}

void session_hurry(struct session *session)
{
    if (session->feed->hurry_fd <= 0 || session->horizon_ns - session->hurried_ns < NS_PER_S / 2)
        return;
    session->hurried_ns = session->horizon_ns;
    eventfd_write(session->feed->hurry_fd, 1);
}

uint32_t session_sample(struct session *session, struct live_thread *thread,
                        const struct event *event, int64_t weight, const struct capture *capture)
{
    const struct trace *trace = stacks_trace(session->stacks, thread->process->space, capture);
    if (event->kind != EVENT_ASLEEP)
        session->feed->class->learn_stack_end(session->feed, capture->tid, trace->entry_sp);
    struct sample row = {.time_ns = capture->time_ns,
                         .weight = weight,
                         .thread_id = thread->row.id,
                         .event_id = event->id,
                         .stack_id = trace->stack_id};
    SOURCES_NOTIFY(session->sources, inspect, thread, event->kind, capture, trace, &row)
    writer_put(session->writer, TABLE_SAMPLE, &row);
    session->clock_samples += event->kind == EVENT_CLOCK;
    session->outgrown_samples += event->kind == EVENT_CLOCK && trace->mark == STACK_CUT &&
                                 capture->stack_bytes == session->options->stack_bytes;
    return row.stack_id;
}

uint32_t session_stack_bytes(const struct session *session)
{
    return session->copies_more ? STACK_COPY_BYTES_LIMIT : session->options->stack_bytes;
}

void session_switch(struct session *session, struct live_thread *thread, enum thread_state state,
                    int64_t time_ns)
{
    // The kernel's own account is polled too, but is gone with a process that exits between polls.
    if (thread->state == STATE_RUNNING && state != STATE_UNKNOWN)
        thread->process->switched_cpu_ns += MAX(0, time_ns - thread->state_ns);
    thread->state = state;
    thread->state_ns = time_ns;
    writer_put(session->writer, TABLE_SWITCH, &(struct transition){time_ns, thread->row.id, state});
    SOURCES_NOTIFY(session->sources, switched, thread)
}

void session_set_processors(struct session *session, struct live_process *process, int count,
                            int64_t time_ns)
{
    if (count <= 0 || count == process->runtime_processors)
        return;
    process->runtime_processors = count;
    writer_put(session->writer, TABLE_PROCESSORS,
               &(struct processors){process->row.id, PROCESSORS_RUNTIME, time_ns, count});
}
