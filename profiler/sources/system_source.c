// What every kernel can tell: the target's CPU time and faults, and how busy, robbed and pressed
// the machine is.
#include "profiler/host/files.h"
#include "profiler/host/proc.h"
#include "profiler/session/session.h"
#include "profiler/sources/others.h"
#include "profiler/sources/polling.h"
#include "profiler/sources/usage.h"

#include <stdio.h>
#include <unistd.h>

enum total {
    TARGET_CPU,
    TARGET_USER,
    TARGET_SYSTEM,
    TARGET_FAULTS,
    TARGET_MAJOR_FAULTS,
    TARGET_TOTALS, // those above are summed over the target's processes
    RECORDER_CPU = TARGET_TOTALS,
    MACHINE_BUSY,
    MACHINE_STEAL,
    MACHINE_FAULTS,
    PRESSURE_CPU,
    PRESSURE_MEMORY,
    PRESSURE_IO,
    TOTALS,
};

#define IN_TICKS 0 // a scale that is known only at run time
static const struct series described[TOTALS] = {
    [TARGET_CPU] = {.name = SERIES_TARGET_CPU, .unit = "ns", .scale = 1},
    [TARGET_USER] = {.name = SERIES_TARGET_USER, .unit = "ns", .scale = IN_TICKS},
    [TARGET_SYSTEM] = {.name = SERIES_TARGET_SYSTEM, .unit = "ns", .scale = IN_TICKS},
    [TARGET_FAULTS] = {.name = SERIES_TARGET_FAULTS, .unit = "events", .scale = 1},
    [TARGET_MAJOR_FAULTS] = {.name = SERIES_TARGET_MAJOR_FAULTS, .unit = "events", .scale = 1},
    [RECORDER_CPU] = {.name = SERIES_RECORDER_CPU, .unit = "ns", .scale = 1},
    [MACHINE_BUSY] = {.name = SERIES_MACHINE_BUSY, .unit = "ns", .scale = IN_TICKS},
    [MACHINE_STEAL] = {.name = SERIES_MACHINE_STEAL, .unit = "ns", .scale = IN_TICKS},
    [MACHINE_FAULTS] = {.name = SERIES_MACHINE_FAULTS, .unit = "events", .scale = 1},
    [PRESSURE_CPU] = {.name = SERIES_PRESSURE_CPU, .unit = "ns", .scale = NS_PER_US},
    [PRESSURE_MEMORY] = {.name = SERIES_PRESSURE_MEMORY, .unit = "ns", .scale = NS_PER_US},
    [PRESSURE_IO] = {.name = SERIES_PRESSURE_IO, .unit = "ns", .scale = NS_PER_US},
};

// A process's totals when they were last read. An exec carries them on, so they are kept by pid.
struct account {
    int64_t totals[TARGET_TOTALS];
    bool ended;
};

struct load_totals {
    int64_t time_ns, target_ns, own_ns;
    struct machine_usage machine;
};

struct system {
    struct session *session;
    struct others *others;
    GHashTable *accounts; // struct account by pid
    struct series series[TOTALS];
    int64_t totals[TOTALS]; // NONE for what cannot be read
    int64_t due_ns;
    struct load_totals weighed; // as the budget was last told
    char text[8192];
};

static void *system_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    struct system *self = g_new0(struct system, 1);
    self->session = session;
    self->others = others_new(session);
    self->accounts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (enum total i = 0; i < TOTALS; i++) {
        self->series[i] = described[i];
        if (described[i].scale == IN_TICKS)
            self->series[i].scale = (double)NS_PER_S / (double)sysconf(_SC_CLK_TCK);
    }
    return self;
}

// The beginning of a file, valid until the next call; NULL if it cannot be read.
static const char *read_start(struct system *self, const char *path)
{
    return host_read_start(path, self->text, sizeof self->text) > 0 ? self->text : NULL;
}

// Raises the account to the process's totals now, and the target's by as much if `counts`. False if
// the process is gone.
static bool settle(struct system *self, const struct live_process *process, struct account *account,
                   bool counts)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", (pid_t)process->row.pid);
    struct process_usage usage = {0};
    bool is_there = !process->is_gone && usage_parse_process(read_start(self, path), &usage);
    int64_t cpu_ns = process->is_gone ? NONE : proc_cpu_ns((pid_t)process->row.pid);
    if (cpu_ns == NONE) // it is gone, and only its switch records can tell
        cpu_ns = process->cpu_before_ns + MAX(process->row.cpu_ns, process->switched_cpu_ns);
    const int64_t totals[TARGET_TOTALS] = {cpu_ns, usage.user_ticks, usage.system_ticks,
                                           usage.faults, usage.major_faults};
    for (enum total i = 0; i < TARGET_TOTALS; i++) {
        int64_t rise = MAX(0, totals[i] - account->totals[i]);
        account->totals[i] += rise;
        self->totals[i] += counts ? rise : 0;
    }
    return is_there;
}

static struct account *account_of(struct system *self, const struct live_process *process)
{
    return g_hash_table_lookup(self->accounts, GINT_TO_POINTER(process->row.pid));
}

static void system_process_began(void *data, struct live_process *process)
{
    struct system *self = data;
    struct account *account = account_of(self, process);
    if (account && process->row.exec_number > 0) {
        account->ended = false;
        return;
    }
    account = g_new0(struct account, 1);
    g_hash_table_insert(self->accounts, GINT_TO_POINTER(process->row.pid), account);
    if (process->cpu_before_ns > 0) // it ran before we came
        settle(self, process, account, false);
}

static void system_process_ended(void *data, struct live_process *process)
{
    struct account *account = account_of(data, process);
    settle(data, process, account, true);
    account->ended = true;
}

static gboolean has_ended(G_GNUC_UNUSED void *pid, void *account, G_GNUC_UNUSED void *unused)
{
    return ((const struct account *)account)->ended;
}

static void tell_load(struct system *self, struct load_totals now)
{
    const struct load_totals then = self->weighed;
    self->weighed = now;
    if (!then.time_ns || now.time_ns <= then.time_ns || now.machine.switches == NONE ||
        then.machine.switches == NONE)
        return;
    double length_ns = (double)(now.time_ns - then.time_ns), length_s = length_ns / NS_PER_S;
    double tick_ns = self->series[MACHINE_BUSY].scale;
    const struct machine_load load = {
        .cpus = now.machine.cpus,
        .busy_cpus =
            (double)(now.machine.busy_ticks - then.machine.busy_ticks) * tick_ns / length_ns,
        .target_cpus = (double)(now.target_ns - then.target_ns) / length_ns,
        .own_cpus = (double)(now.own_ns - then.own_ns) / length_ns,
        .switches_per_s = (double)(now.machine.switches - then.machine.switches) / length_s,
        .forks_per_s = (double)(now.machine.forks - then.machine.forks) / length_s};
    session_set_load(self->session, &load);
}

static void read_all(struct system *self)
{
    g_hash_table_foreach_remove(self->accounts, has_ended, NULL);
    const GPtrArray *processes = session_processes(self->session);
    // With no process left, the target's last moments are unknown, and must not read as idle.
    bool any_left = false;
    for (guint i = 0; i < processes->len; i++)
        any_left |= settle(self, processes->pdata[i], account_of(self, processes->pdata[i]), true);
    int64_t now_ns = clock_now_ns(), *totals = self->totals;

    g_autofree char *statistics = host_read(NULL, "/proc/stat");
    struct machine_usage machine = usage_parse_machine(statistics);
    totals[MACHINE_BUSY] = machine.busy_ticks;
    totals[MACHINE_STEAL] = machine.steal_ticks;
    totals[RECORDER_CPU] = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    tell_load(self,
              (struct load_totals){now_ns, totals[TARGET_CPU], totals[RECORDER_CPU], machine});
    totals[MACHINE_FAULTS] = usage_parse_faults(read_start(self, "/proc/vmstat"));
    totals[PRESSURE_CPU] = usage_parse_pressure(read_start(self, "/proc/pressure/cpu"));
    totals[PRESSURE_MEMORY] = usage_parse_pressure(read_start(self, "/proc/pressure/memory"));
    totals[PRESSURE_IO] = usage_parse_pressure(read_start(self, "/proc/pressure/io"));
    for (enum total i = any_left ? 0 : TARGET_TOTALS; i < TOTALS; i++)
        if (totals[i] != NONE)
            polling_put_value(session_writer(self->session), &self->series[i], now_ns,
                              (double)totals[i]);
}

static void system_tick(void *data, int64_t now_ns)
{
    struct system *self = data;
    if (now_ns >= self->due_ns) {
        int64_t before_ns = polling_cpu_ns();
        read_all(self);
        self->due_ns = polling_due_ns(now_ns, polling_cpu_ns() - before_ns);
    }
    others_poll(self->others, now_ns);
}

// A recorder that lags stops well after `end_ns`, and the totals are of now.
static void system_stop(void *data, G_GNUC_UNUSED int64_t end_ns)
{
    read_all(data);
}

static void system_free(void *data)
{
    struct system *self = data;
    others_free(self->others);
    g_hash_table_unref(self->accounts);
    g_free(self);
}

const struct source_class system_source = {
    .open = system_open,
    .process_began = system_process_began,
    .process_ended = system_process_ended,
    .tick = system_tick,
    .tick_ns = POLL_PERIOD_NS,
    .stop = system_stop,
    .free = system_free,
};
