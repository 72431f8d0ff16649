// The target's established connections, as the load for a knee where the user gives none.
#include "profiler/host/host.h"
#include "profiler/session/session.h"
#include "profiler/sources/connections.h"
#include "profiler/sources/polling.h"

// One count, made on a thread of its own.
struct count_job {
    GArray *pids;
    int64_t time_ns;
    struct connection_count result;
    int done; // atomic; the fields above are the counting thread's until it is set
};

struct load {
    struct session *session;
    struct series series;
    struct connections *connections;
    GThreadPool *counter; // NULL before the first count
    struct count_job job; // `pids` is NULL while none is under way
    int64_t due_ns;
};

static void run_count(void *data, void *connections)
{
    struct count_job *job = data;
    job->time_ns = clock_now_ns();
    job->result = connections_count(connections, job->pids);
    g_atomic_int_set(&job->done, true);
}

static void *load_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    struct load *self = g_new0(struct load, 1);
    self->session = session;
    self->connections = connections_new();
    self->series = (struct series){
        .name = SERIES_CONNECTIONS, .unit = "connections", .kind = SERIES_GAUGE, .scale = 1};
    return self;
}

static void collect(struct load *self)
{
    struct count_job *job = &self->job;
    if (!job->pids || !HOST_NUMBER(g_atomic_int_get(&job->done), false, "connections counted"))
        return;
    job->time_ns = HOST_NUMBER(job->time_ns, 0, "time of the connections");
    HOST_ASSIGN(job->result, job->result, "connections");
    if (job->result.count != NONE)
        polling_put_value(session_writer(self->session), &self->series, job->time_ns,
                          (double)job->result.count);
    self->due_ns = job->result.due_ns;
    g_clear_pointer(&job->pids, g_array_unref);
}

static void begin_count(struct load *self)
{
    if (!self->counter)
        self->counter = g_thread_pool_new(run_count, self->connections, 1, true, NULL);
    if (self->counter)
        g_thread_pool_push(self->counter, &self->job, NULL);
}

static void load_tick(void *data, int64_t now_ns)
{
    struct load *self = data;
    collect(self);
    if (self->job.pids || now_ns < self->due_ns)
        return;

    self->job = (struct count_job){g_array_new(false, false, sizeof(pid_t))};
    const GPtrArray *processes = session_processes(self->session);
    for (guint i = 0; i < processes->len; i++) {
        pid_t pid = (pid_t)((const struct live_process *)processes->pdata[i])->row.pid;
        g_array_append_val(self->job.pids, pid);
    }
    HOST_DO(begin_count(self));
}

static void load_stop(void *data, G_GNUC_UNUSED int64_t end_ns)
{
    collect(data);
}

static void load_free(void *data)
{
    struct load *self = data;
    if (self->counter)
        g_thread_pool_free(self->counter, true, true);
    g_clear_pointer(&self->job.pids, g_array_unref);
    connections_free(self->connections);
    g_free(self);
}

const struct source_class load_source = {
    .open = load_open,
    .tick = load_tick,
    .tick_ns = POLL_PERIOD_NS,
    .stop = load_stop,
    .free = load_free,
};
