#include "profiler/sources/others.h"

#include "profiler/host/files.h"
#include "profiler/host/proc.h"
#include "profiler/sources/polling.h"

#define ROUND_NS NS_PER_S
#define STEP_NS (300 * NS_PER_US)
#define BUSY_CPUS 0.2
enum { MOST_PROGRAMS = 4096 }; // names that were ever busy; a recording may last for months

struct cpu_reading {
    int64_t time_ns, cpu_ns;
};

// All the processes of one name.
struct program {
    struct series series;
    double cpus; // in this round
    bool was_busy;
};

struct others {
    struct session *session;
    struct host_folder *round; // NULL between rounds
    GHashTable *earlier, *now; // struct cpu_reading by pid, of the last round and of this one
    GHashTable *programs;      // struct program by name
    int64_t began_ns, ended_ns;
};

struct others *others_new(struct session *session)
{
    struct others *others = g_new(struct others, 1);
    *others = (struct others){
        .session = session,
        .earlier = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .now = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    return others;
}

void others_free(struct others *others)
{
    if (!others)
        return;
    g_clear_pointer(&others->round, host_folder_close);
    g_hash_table_unref(others->earlier);
    g_hash_table_unref(others->now);
    g_hash_table_unref(others->programs);
    g_free(others);
}

static void add_busy(struct others *others, pid_t pid, double cpus)
{
    struct proc_stat stat;
    if (!proc_stat(pid, pid, &stat))
        return;
    struct program *program = g_hash_table_lookup(others->programs, stat.name);
    if (!program && g_hash_table_size(others->programs) < MOST_PROGRAMS) {
        char *name = g_strdup(stat.name);
        program = g_new0(struct program, 1);
        program->series = (struct series){.name = SERIES_OTHER_CPU,
                                          .detail = name,
                                          .unit = "CPUs",
                                          .kind = SERIES_GAUGE,
                                          .scale = 1};
        g_hash_table_insert(others->programs, name, program);
    }
    if (program)
        program->cpus += cpus;
}

static void visit(struct others *others, pid_t pid)
{
    if (pid == host_pid() || session_process(others->session, pid))
        return;
    struct cpu_reading now = {clock_now_ns()};
    now.cpu_ns = proc_cpu_ns(pid);
    if (now.cpu_ns == NONE)
        return;
    g_hash_table_insert(others->now, GINT_TO_POINTER(pid), g_memdup2(&now, sizeof now));
    const struct cpu_reading *earlier = g_hash_table_lookup(others->earlier, GINT_TO_POINTER(pid));
    double cpus =
        earlier ? (double)(now.cpu_ns - earlier->cpu_ns) / (double)(now.time_ns - earlier->time_ns)
                : 0;
    if (cpus >= BUSY_CPUS)
        add_busy(others, pid, cpus);
}

// A quiet program has no readings but the zeros before and after its busy ones.
static void end_round(struct others *others, int64_t now_ns)
{
    struct writer *writer = session_writer(others->session);
    GHashTableIter each;
    g_hash_table_iter_init(&each, others->programs);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        struct program *program = value;
        if (program->cpus > 0 && !program->was_busy)
            polling_put_value(writer, &program->series, others->ended_ns, 0);
        if (program->cpus > 0 || program->was_busy)
            polling_put_value(writer, &program->series, now_ns, program->cpus);
        program->was_busy = program->cpus > 0;
        program->cpus = 0;
    }
    GHashTable *spent = others->earlier;
    others->earlier = others->now;
    others->now = spent;
    g_hash_table_remove_all(spent);
    g_clear_pointer(&others->round, host_folder_close);
    others->ended_ns = now_ns;
}

void others_poll(struct others *others, int64_t now_ns)
{
    if (!others->round && now_ns - others->began_ns >= ROUND_NS) {
        others->round = host_folder_open("/proc");
        others->began_ns = now_ns;
    }
    for (int64_t end_ns = clock_now_ns() + STEP_NS; others->round && clock_now_ns() < end_ns;) {
        const char *name = host_folder_next(others->round);
        if (!name)
            end_round(others, now_ns);
        else if (g_ascii_isdigit(*name))
            visit(others, (pid_t)g_ascii_strtoll(name, NULL, 10));
    }
}
