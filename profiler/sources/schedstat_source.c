// Each thread's CPU time and run-queue delay by the scheduler's own account, interval by interval.
// Without wake-ups it is the only evidence that a woken thread waited for a CPU.
//
// The totals are exact, but a wait's place within an interval is an estimate, and a thread's last
// interval before it exits may be missed.
#include "profiler/host/clock.h"
#include "profiler/host/host.h"
#include "profiler/notes.h"
#include "profiler/session/session.h"
#include "profiler/sources/task_files.h"
#include "profiler/sources/waits/hooks.h"

#define PERIOD_NS (20 * NS_PER_MS)
// A reading costs about 10 us, so with many busy threads the period grows by this for each.
#define PERIOD_PER_READING_NS (500 * NS_PER_US)
// Without switch records, a thread that has been still for this long is read this often.
#define IDLE_NS NS_PER_S

struct account {
    struct live_thread *thread;
    struct schedstat totals;
    int64_t totals_ns; // until when they are known to have held; 0 if there are none
    int64_t ran_ns;    // the latest sign that it ran
    GList link;        // in accounts.open, unless it is dormant
    bool dormant;      // asleep since its totals were read, by its switch records
};

struct accounts {
    struct session *session;
    GHashTable *by_thread; // struct account by struct live_thread; empty if the kernel keeps none
    GQueue open;
    bool supported;
    struct coverage coverage;
    int64_t due_ns;
};

static void *accounts_open(struct session *session, GError **error G_GNUC_UNUSED)
{
    struct schedstat own;
    pid_t self = host_pid();
    struct accounts *accounts = g_new(struct accounts, 1);
    *accounts = (struct accounts){
        .session = session,
        .by_thread = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .supported = task_schedstat(self, self, &own),
        .coverage = {.source = SOURCE_THREAD_TIMES,
                     .evidence = EVIDENCE_SAMPLED,
                     .period_ns = PERIOD_NS},
    };
    if (!accounts->supported)
        writer_add_note(session_writer(session), &note_runqueue_no_schedstat, 0, NONE, NULL);
    return accounts;
}

// Writes what has moved since the last reading, in a row that ends no later than `limit_ns`.
static void settle(struct accounts *accounts, struct account *account, int64_t limit_ns)
{
    const struct live_thread *thread = account->thread;
    struct schedstat totals;
    if (!task_schedstat((pid_t)thread->process->row.pid, (pid_t)thread->row.tid, &totals))
        return;
    int64_t now_ns = MIN(clock_now_ns(), limit_ns);
    const struct thread_time row = {
        .thread_id = thread->row.id,
        .start_ns = account->totals_ns,
        .end_ns = now_ns,
        .cpu_ns = totals.cpu_ns - account->totals.cpu_ns,
        .runqueue_ns = totals.runqueue_ns - account->totals.runqueue_ns,
        .preempted_ns = NONE,
    };
    // Totals that fall are another thread's: the one that exec'd has taken the leader's id.
    bool moved = row.cpu_ns >= 0 && row.runqueue_ns >= 0 && row.cpu_ns + row.runqueue_ns > 0;
    if (moved && row.start_ns && row.start_ns < row.end_ns) {
        writer_put(session_writer(accounts->session), TABLE_THREAD_TIME, &row);
        session_charge_slices(accounts->session, thread, totals.slices - account->totals.slices);
        account->ran_ns = now_ns;
    }
    account->totals = totals;
    account->totals_ns = now_ns;
}

static void accounts_thread_began(void *self, struct live_thread *thread)
{
    struct accounts *accounts = self;
    if (!accounts->supported)
        return;
    writer_cover(session_writer(accounts->session), &accounts->coverage, thread->row.start_ns);
    struct account *account = g_new(struct account, 1);
    *account = (struct account){.thread = thread, .link.data = account};
    g_hash_table_insert(accounts->by_thread, thread, account);
    g_queue_push_tail_link(&accounts->open, &account->link);
    // A thread that was born under our eyes counts from zero.
    if (thread->first_state == STATE_WOKEN)
        account->totals_ns = account->ran_ns = thread->row.start_ns;
    else
        settle(accounts, account, INT64_MAX);
}

static void accounts_thread_ended(void *self, struct live_thread *thread)
{
    struct accounts *accounts = self;
    struct account *account = g_hash_table_lookup(accounts->by_thread, thread);
    if (!account)
        return;
    // Only a process's first thread can still be read, until its parent has waited for it.
    if (thread->row.tid == thread->process->row.pid)
        settle(accounts, account, thread->row.end_ns);
    if (!account->dormant)
        g_queue_unlink(&accounts->open, &account->link);
    g_hash_table_remove(accounts->by_thread, thread);
}

static void accounts_switched(void *self, struct live_thread *thread)
{
    struct accounts *accounts = self;
    struct account *account = g_hash_table_lookup(accounts->by_thread, thread);
    if (!account || !account->dormant)
        return;
    account->dormant = false;
    account->totals_ns = MAX(account->totals_ns, thread->state_ns - 1);
    g_queue_push_tail_link(&accounts->open, &account->link);
}

static void accounts_inspect(void *self, struct live_thread *thread, enum event_kind kind,
                             const struct capture *capture, const struct trace *trace G_GNUC_UNUSED,
                             struct sample *row G_GNUC_UNUSED)
{
    struct accounts *accounts = self;
    if (kind != EVENT_CLOCK || thread->state != STATE_UNKNOWN)
        return;
    struct account *account = g_hash_table_lookup(accounts->by_thread, thread);
    if (account)
        account->ran_ns = MAX(account->ran_ns, capture->time_ns);
}

static bool is_idle(const struct account *account, int64_t now_ns)
{
    return account->thread->state == STATE_UNKNOWN && now_ns - account->ran_ns >= IDLE_NS;
}

static void accounts_tick(void *self, int64_t now_ns)
{
    struct accounts *accounts = self;
    if (now_ns < accounts->due_ns)
        return;
    int64_t readings = 0, idle_readings = 0;
    for (GList *link = accounts->open.head, *next; link; link = next) {
        struct account *account = link->data;
        const struct live_thread *thread = account->thread;
        next = link->next;
        if (thread->state == STATE_ASLEEP && thread->state_ns <= account->totals_ns) {
            account->dormant = true;
            g_queue_unlink(&accounts->open, link);
        } else if (!is_idle(account, now_ns)) {
            settle(accounts, account, INT64_MAX);
            readings++;
        } else if (now_ns - account->totals_ns >= IDLE_NS &&
                   idle_readings * PERIOD_PER_READING_NS < PERIOD_NS) {
            settle(accounts, account, INT64_MAX);
            idle_readings++;
        }
    }
    accounts->due_ns = now_ns + readings * PERIOD_PER_READING_NS;
}

static void accounts_stop(void *self, int64_t end_ns)
{
    struct accounts *accounts = self;
    for (const GList *link = accounts->open.head; link; link = link->next)
        settle(accounts, link->data, end_ns);
}

static void accounts_free(void *self)
{
    g_hash_table_unref(((struct accounts *)self)->by_thread);
    g_free(self);
}

const struct source_class schedstat_source = {
    .unless = WAITS_HOOK,
    .open = accounts_open,
    .thread_began = accounts_thread_began,
    .thread_ended = accounts_thread_ended,
    .switched = accounts_switched,
    .inspect = accounts_inspect,
    .tick = accounts_tick,
    .tick_ns = PERIOD_NS,
    .stop = accounts_stop,
    .free = accounts_free,
};
