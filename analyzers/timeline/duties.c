// A loop has its own poll, client or pipe, and is woken from outside the program. Or it has a fast
// timer, and does most of the work of a program that hardly serves in any other way. A worker
// shares a queue or a listener with others; Go's threads are workers. A background thread is woken
// by its timer, or seldom. So is one that only its own program feeds, unless its like use
// SERVED_CPU_SHARE of that program's CPU time, and not just in a runtime's code.
#include "analyzers/timeline/duties.h"

#include "analyzers/tally.h"
#include "analyzers/thresholds.h"

// Threads that do one job are judged together, since each may get little of it.
struct team {
    uint32_t number, size;
    const struct analysis *pool;
    struct haunt home; // the sums of theirs
    enum way way;
    bool answers; // one of them read or answered a request
    int64_t cpu_ns, samples, own_samples;
    enum duty duty;
};

// The sums of a program's threads.
struct program {
    int64_t cpu_ns;
    // Samples show code of its own or code that a JIT made, so they tell its work from a runtime's.
    bool shows_its_work;
    bool is_served;
};

struct judging {
    const struct haunts *haunts;
    const struct recording *recording;
    GHashTable *teams;    // by what team_key gives
    GHashTable *programs; // by pool
    bool *has_own_code;   // by stack id
};

static struct program *program_of(struct judging *judging, const struct analysis *pool)
{
    struct program *program = g_hash_table_lookup(judging->programs, pool);
    if (!program)
        g_hash_table_insert(judging->programs, (void *)pool, program = g_new0(struct program, 1));
    return program;
}

static bool *find_own_code(const struct recording *recording)
{
    bool *has_own_code = g_new0(bool, recording->stack_count);
    for (size_t id = 1; id < recording->stack_count; id++) {
        const struct frame *frame = &recording->frames[recording->stacks[id].frame_id];
        has_own_code[id] = has_own_code[recording->stacks[id].parent_id];
        for (uint32_t i = 0; i < frame->name_count; i++)
            has_own_code[id] |=
                symbol_is_own(recording, recording->frame_names[frame->first_name + i].symbol_id);
    }
    return has_own_code;
}

// How it gets work. One that also waits at a queue or a listener gets its clients from there.
static enum way way_of_thread(const GArray *haunts, const struct haunt *home)
{
    enum way way = home->spot->way;
    for (guint i = 0; i < haunts->len; i++) {
        const struct haunt *haunt = &g_array_index(haunts, struct haunt, i);
        if (haunt->is_home && haunt->spot->is_relayed)
            return WAY_FUTEX;
        if (haunt->is_home && way == WAY_CLIENT && haunt_hands_out_clients(haunt) &&
            (haunt->spot->way == WAY_FUTEX || haunt->spot->way == WAY_ACCEPT))
            way = haunt->spot->way;
    }
    return way;
}

// The outermost function of the program's that has a name; 0 if there is none.
static uint32_t entry_of(const struct recording *recording, const struct spot *spot)
{
    for (guint i = spot->symbols->len; i-- > 0;) {
        uint32_t id = g_array_index(spot->symbols, uint32_t, i);
        if (symbol_is_own(recording, id) && !symbol_is_unnamed_jit(recording, id))
            return id;
    }
    return 0;
}

// A queue is one process's, and its workers' stacks there differ as their code is compiled. But
// they begin in one function, and their names differ only in a number.
static char *team_key(const struct analysis *process, const struct thread *thread,
                      const struct spot *spot, enum way way)
{
    if (way != WAY_FUTEX)
        return g_strdup_printf("%u %u %p", process->pool->process_id, way, (const void *)spot);
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%u %u %u ", process->process_id, way, entry_of(process->recording, spot));
    for (const char *c = thread->name; c && *c; c++)
        if (!g_ascii_isdigit(*c))
            g_string_append_c(key, *c);
    return g_string_free(key, false);
}

static struct team *join_team(struct judging *judging, const struct analysis *process,
                              uint32_t thread_id, const struct haunt *home)
{
    const GArray *haunts = judging->haunts->of_thread[thread_id];
    enum way way = way_of_thread(haunts, home);
    g_autofree char *key =
        team_key(process, &judging->recording->threads[thread_id], home->spot, way);
    struct team *team = g_hash_table_lookup(judging->teams, key);
    if (!team) {
        team = g_new(struct team, 1);
        *team = (struct team){g_hash_table_size(judging->teams) + 1, .pool = process->pool,
                              .home.spot = home->spot, .way = way};
        g_hash_table_insert(judging->teams, g_steal_pointer(&key), team);
    }
    team->size++;
    team->answers |= judging->haunts->answers[thread_id];
    for (guint i = 0; i < haunts->len; i++) {
        const struct haunt *haunt = &g_array_index(haunts, struct haunt, i);
        if (!haunt->is_home)
            continue;
        // The recorder may be a listener's only client.
        team->answers |=
            haunt->spot->way == WAY_CLIENT ||
            (haunt->spot->way == WAY_ACCEPT && (haunt->fed_from_outside || !haunt->fed));
        team->home.visits += haunt->visits;
        team->home.quick += haunt->quick;
        team->home.timed += haunt->timed;
        team->home.fed += haunt->fed;
        team->home.fed_from_outside += haunt->fed_from_outside;
    }
    return team;
}

// `team` may be NULL.
static void add_work(struct judging *judging, const struct analysis *process, uint32_t thread_id,
                     const GArray *segments, struct team *team)
{
    int64_t cpu_ns = 0, own_samples = 0;
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = &g_array_index(segments, struct segment, i);
        cpu_ns += segment->activity == ACTIVITY_RUNNING ? span_length(segment_span(segment)) : 0;
    }
    const struct recording *recording = judging->recording;
    struct program *program = program_of(judging, process->pool);
    struct rows samples = process->index->threads[thread_id].clock_samples;
    for (size_t i = 0; i < samples.count; i++) {
        uint32_t stack_id = recording->samples[samples.at[i]].stack_id;
        const struct frame *leaf = &recording->frames[recording->stacks[stack_id].frame_id];
        own_samples += judging->has_own_code[stack_id];
        program->shows_its_work |= judging->has_own_code[stack_id] ||
                                   recording->modules[leaf->module_id].kind == MODULE_JIT;
    }
    program->cpu_ns += cpu_ns;
    if (!team)
        return;
    team->cpu_ns += cpu_ns;
    team->samples += (int64_t)samples.count;
    team->own_samples += own_samples;
}

// A runtime's collectors and compilers are fed through queues, as workers are.
static bool is_runtimes(const struct team *team, const struct program *program)
{
    return team->way == WAY_FUTEX && program->shows_its_work &&
           team->own_samples < team->samples / 10;
}

// Whether others bring it work, and wait for that to be done.
static bool is_served(const struct team *team, const struct program *program)
{
    const struct haunt *home = &team->home;
    bool polls = team->way == WAY_EPOLL || team->way == WAY_POLL;
    if (team->answers || (polls && home->fed_from_outside))
        return true;
    if (team->way == WAY_EVENT || haunt_is_timed(home) || is_runtimes(team, program))
        return false;
    // A writer of logs is fed through a queue too, but does little of the program's work.
    return (home->fed >= LEAST_TURNS || haunt_is_lively(home)) &&
           (home->fed_from_outside >= LEAST_TURNS ||
            (double)team->cpu_ns >= SERVED_CPU_SHARE * (double)program->cpu_ns);
}

// A fast timer's ticks are the work, in a program that has little other.
static bool keeps_time(const struct team *team, const struct program *program)
{
    return !program->is_served && team->way != WAY_EVENT && haunt_is_lively(&team->home) &&
           2 * team->cpu_ns > program->cpu_ns && !is_runtimes(team, program);
}

static void judge_teams(struct judging *judging)
{
    GHashTableIter each;
    struct team *team;
    g_hash_table_iter_init(&each, judging->teams);
    while (g_hash_table_iter_next(&each, NULL, (void **)&team)) {
        struct program *program = program_of(judging, team->pool);
        if (!is_served(team, program))
            continue;
        team->duty = team->way == WAY_FUTEX || team->way == WAY_ACCEPT ? DUTY_WORKER : DUTY_LOOP;
        program->is_served |= haunt_is_lively(&team->home);
    }
    g_hash_table_iter_init(&each, judging->teams);
    while (g_hash_table_iter_next(&each, NULL, (void **)&team))
        if (team->duty == DUTY_NONE)
            team->duty = keeps_time(team, program_of(judging, team->pool)) ? DUTY_LOOP
                         : team->home.visits > team->size                  ? DUTY_BACKGROUND
                                                                           : DUTY_NONE;
}

struct habit *duties_find(const struct haunts *haunts, const struct haunt *const *homes,
                          GArray *const *segments)
{
    const struct recording *recording = haunts->all->recording;
    g_autoptr(GHashTable) teams = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) programs = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree bool *has_own_code = find_own_code(recording);
    struct judging judging = {haunts, recording, teams, programs, has_own_code};
    g_autofree struct team **team_of = g_new0(struct team *, recording->thread_count);
    for (uint32_t id = 0; id < recording->thread_count; id++) {
        if (!haunts->of_thread[id])
            continue;
        const struct analysis *process =
            analysis_find(haunts->all, recording->threads[id].process_id);
        team_of[id] = homes[id] ? join_team(&judging, process, id, homes[id]) : NULL;
        add_work(&judging, process, id, segments[id], team_of[id]);
    }
    judge_teams(&judging);

    struct habit *habits = g_new0(struct habit, recording->thread_count);
    for (size_t id = 0; id < recording->thread_count; id++) {
        const struct team *team = team_of[id];
        if (!team || team->duty == DUTY_NONE)
            continue;
        habits[id] = (struct habit){team->duty, homes[id]->spot->stack_id};
        if (team->duty != DUTY_WORKER)
            continue;
        habits[id].crew = team->number;
        habits[id].is_paced = haunt_is_lively(&team->home) &&
                              (double)program_of(&judging, team->pool)->cpu_ns <
                                  SPARE_TIME_SHARE * (double)span_length(analysis_span(team->pool));
    }
    return habits;
}
