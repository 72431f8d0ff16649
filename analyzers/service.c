// A pool's workers have one name, or one name and a number. Their stalls are added up before any
// threshold applies, and they share one `effective` curve. A pool that has little of the main
// pool's CPU time and life is a brief helper, and only its pauses, freezes and convoys are
// findings. Slow memory, steal and a knee are found once, under the main process.
//
// The main process is the busiest of the pool with most CPU time, or its parent if that does a fair
// part of the work. A lone child is passed over if it is brief or has fewer threads than its
// parent, as when Redis saves a snapshot.
//
// Something is "not examined", and a condition undecided, if that is so for the busiest pool, or
// for processes that together have PEER_SHARE of its CPU time.
#include "analyzers/service.h"

#include "analyzers/process_times.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/timeline.h"

static struct span whole_life(const struct recording *recording, uint32_t process_id)
{
    const struct process *process = &recording->processes[process_id];
    return span_clip(
        (struct span){recording->header.start_ns, recording->header.end_ns},
        (struct span){process->start_ns, process->end_ns == NONE ? INT64_MAX : process->end_ns});
}

// Choices go by the whole recording where they can, so that they hold for every range of it.
static int64_t whole_cpu_ns(const struct analysis *analysis)
{
    int64_t cpu_ns = 0;
    for (guint i = 0; i < analysis->processes->len; i++) {
        uint32_t id = analysis_process(analysis, i)->process_id;
        int64_t counted_ns = analysis->recording->processes[id].cpu_ns;
        cpu_ns += counted_ns > 0 ? counted_ns : analysis->index->processes[id].sampled_ns;
    }
    return cpu_ns;
}

// Of a launcher and the program that it became, the later one matters.
static int compare_busiest(const void *left, const void *right)
{
    const struct analysis *a = *(struct analysis *const *)left,
                          *b = *(struct analysis *const *)right;
    int64_t a_ns = whole_cpu_ns(a), b_ns = whole_cpu_ns(b);
    return a_ns != b_ns ? (a_ns < b_ns) - (a_ns > b_ns)
                        : (a->process_id < b->process_id) - (a->process_id > b->process_id);
}

// The least life of a pool's lasting processes, if the others only help them; else 0. Helpers come
// one at a time, as a child that saves a snapshot does. Workers run side by side.
static int64_t lasting_life_ns(const GPtrArray *processes)
{
    const struct analysis *busiest = processes->pdata[0];
    int64_t longest_ns = 0;
    for (guint i = 0; i < processes->len; i++) {
        const struct analysis *process = processes->pdata[i];
        longest_ns =
            MAX(longest_ns, span_length(whole_life(busiest->recording, process->process_id)));
    }
    int64_t lasting_ns = (int64_t)(LASTING_SHARE * (double)longest_ns);
    g_autoptr(GArray) lives = spans_new();
    for (guint i = 0; i < processes->len; i++) {
        const struct analysis *process = processes->pdata[i];
        struct span life = whole_life(busiest->recording, process->process_id);
        if (span_length(life) < lasting_ns &&
            whole_cpu_ns(process) >= PEER_SHARE * whole_cpu_ns(busiest))
            g_array_append_val(lives, life);
    }
    int64_t summed_ns = spans_length(lives);
    spans_unite(lives);
    return summed_ns > spans_length(lives) ? 0 : lasting_ns;
}

// Whether a parent does more than look after its workers: it has a fair part of the work, or it has
// threads that its only busy child was forked without.
static bool is_a_server(const struct analysis *parent, const struct analysis *child,
                        const GPtrArray *processes)
{
    int64_t least_ns = (int64_t)(PEER_SHARE * (double)whole_cpu_ns(child));
    bool is_only = true;
    for (guint i = 0; i < processes->len && is_only; i++) {
        const struct analysis *other = processes->pdata[i];
        struct span both = span_clip(whole_life(child->recording, child->process_id),
                                     whole_life(child->recording, other->process_id));
        is_only = other == child || whole_cpu_ns(other) <= least_ns || span_length(both) == 0;
    }
    return whole_cpu_ns(parent) > least_ns ||
           (is_only && analysis_threads(parent).count > analysis_threads(child).count);
}

// The busiest, helpers apart, or the server that it was forked from. `processes` has the busiest
// first.
static const struct analysis *main_process(const GPtrArray *processes)
{
    int64_t lasting_ns = lasting_life_ns(processes);
    const struct analysis *busiest = NULL;
    for (guint i = 0; i < processes->len; i++) {
        const struct analysis *process = processes->pdata[i];
        const struct recording *recording = process->recording;
        if (span_length(whole_life(recording, process->process_id)) < lasting_ns)
            continue;
        if (!busiest)
            busiest = process;
        else if (recording->processes[busiest->process_id].parent_id == process->process_id &&
                 is_a_server(process, busiest, processes))
            return process;
    }
    return busiest;
}

static struct analysis *adopt(struct service *service, struct analysis *analysis)
{
    analysis->service = service;
    g_ptr_array_add(service->analyses, analysis);
    return analysis;
}

static struct analysis *group_of(struct service *service, const GPtrArray *parts,
                                 const struct analysis *main)
{
    return parts->len == 1 ? parts->pdata[0] : adopt(service, analysis_new_group(parts, main));
}

// A pool's workers have one name, though each may add its number. NULL if it has none.
static char *program_of(const struct analysis *process)
{
    const char *name = process->recording->processes[process->process_id].name;
    size_t length = name ? strlen(name) : 0;
    while (length > 1 && g_ascii_isdigit(name[length - 1]))
        length--;
    return g_strndup(name, length);
}

// Returns the pools of `processes`. Both have the busiest first.
static GPtrArray *make_pools(struct service *service, const GPtrArray *processes)
{
    g_autoptr(GHashTable) by_program = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < processes->len; i++) {
        g_autofree char *program = program_of(processes->pdata[i]);
        GPtrArray *list = program ? g_hash_table_lookup(by_program, program) : NULL;
        if (!list)
            g_ptr_array_add(lists, list = g_ptr_array_new());
        if (program && list->len == 0)
            g_hash_table_insert(by_program, g_steal_pointer(&program), list);
        g_ptr_array_add(list, processes->pdata[i]);
    }
    GPtrArray *pools = g_ptr_array_new();
    for (guint i = 0; i < lists->len; i++) {
        struct analysis *pool = group_of(service, lists->pdata[i], main_process(lists->pdata[i]));
        for (guint n = 0; n < pool->processes->len; n++)
            analysis_process(pool, n)->pool = pool;
        g_ptr_array_add(pools, pool);
    }
    g_ptr_array_sort(pools, compare_busiest);
    return pools;
}

struct service *service_new(const struct recording *recording,
                            const struct analysis_options *options)
{
    struct service *service = g_new(struct service, 1);
    *service = (struct service){
        .index = row_index_new(recording),
        .analyses = g_ptr_array_new_with_free_func((GDestroyNotify)analysis_free),
    };
    g_autoptr(GArray) living = process_times_find(service->index, NONE);
    g_autoptr(GPtrArray) processes = g_ptr_array_new(), picked = g_ptr_array_new();
    for (guint i = 0; i < living->len; i++) {
        struct process_time time = g_array_index(living, struct process_time, i);
        struct analysis *process =
            adopt(service, analysis_new(service->index, options, time.process_id));
        process->cpu_ns = MAX(time.cpu_ns, time.sampled_ns);
        g_ptr_array_add(processes, process);
        if (analysis_admits(process, time.process_id))
            g_ptr_array_add(picked, process);
    }
    // With no process in the range, the rows that name none are all there is.
    if (picked->len == 0) {
        g_ptr_array_set_size(processes, 0);
        g_ptr_array_add(processes, adopt(service, analysis_new(service->index, options, 0)));
        g_ptr_array_add(picked, processes->pdata[0]);
    }
    g_ptr_array_sort(processes, compare_busiest);
    g_autoptr(GPtrArray) pools = make_pools(service, processes);
    struct analysis *all = group_of(service, pools, pools->pdata[0]);
    for (guint i = 0; i < service->analyses->len; i++)
        ((struct analysis *)service->analyses->pdata[i])->all = all;

    service->pools = g_ptr_array_ref(options->pid == NONE ? pools : picked);
    service->subject = options->pid == NONE ? all : group_of(service, picked, picked->pdata[0]);
    service->subject->all = all;
    return service;
}

void service_free(struct service *service)
{
    if (!service)
        return;
    g_ptr_array_unref(service->pools);
    g_ptr_array_unref(service->analyses);
    row_index_free(service->index);
    g_free(service);
}

static int compare_speakers(const void *left, const void *right)
{
    const struct analysis *a = *(struct analysis *const *)left,
                          *b = *(struct analysis *const *)right;
    if (a->pool != b->pool && a->pool->cpu_ns != b->pool->cpu_ns)
        return a->pool->cpu_ns < b->pool->cpu_ns ? 1 : -1;
    if (a->pool != b->pool)
        return a->pool->process_id < b->pool->process_id ? 1 : -1;
    uint32_t main = a->pool->process_id;
    if ((a->process_id == main) != (b->process_id == main))
        return a->process_id == main ? -1 : 1;
    return (a->cpu_ns < b->cpu_ns) - (a->cpu_ns > b->cpu_ns);
}

void speakers_sort(GPtrArray *analyses)
{
    g_ptr_array_sort(analyses, compare_speakers);
}

bool speakers_cover(struct speakers *speakers, const struct analysis *silent)
{
    speakers->silent_ns += silent->cpu_ns;
    return speakers->silent_ns <= PEER_SHARE * speakers->first->pool->cpu_ns;
}

GPtrArray *service_pausers(struct analysis *analysis)
{
    GPtrArray *pausers = g_ptr_array_new();
    for (guint i = 0; i < analysis->processes->len; i++) {
        struct analysis *process = analysis_process(analysis, i);
        if (process->recording->processes[process->process_id].runtime ||
            timeline_knows_pauses(timeline_of(process)))
            g_ptr_array_add(pausers, process);
    }
    if (pausers->len == 0)
        g_ptr_array_add(pausers, analysis_find(analysis, analysis->process_id));
    speakers_sort(pausers);
    return pausers;
}

bool service_is_brief_helper(const struct analysis *pool)
{
    const struct analysis *main = pool->service->pools->pdata[0];
    return pool->cpu_ns < PEER_SHARE * main->cpu_ns &&
           span_length(analysis_span(pool)) < BRIEF_SHARE * span_length(analysis_span(main));
}
