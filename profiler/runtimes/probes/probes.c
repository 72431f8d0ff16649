// All the uprobes of a set are one kernel event, so that they come on together and are quick to
// take out, however many they are. Each breakpoint is an event of its own.
#include "profiler/runtimes/probes/probes.h"

#include "profiler/runtimes/probes/breakpoints.h"
#include "profiler/runtimes/probes/sites.h"

#define HIT_COST_NS 3000
#define STACK_COST_NS 6000 // on top of the hit that it comes with
#define FRAME_BYTES 512    // of the stack at a breakpoint, for its return address and operands
// A thread that is born as a breakpoint is set may get it twice, and then has too few left.
#define BREAKPOINT_TRIES 3

struct breakpoint {
    struct probes *probes;
    const struct site *site;
    struct listener *hits;
    bool is_on;
};

struct probes {
    struct probes_options options;
    struct sites *sites;
    struct uprobe_means means;
    const char *event;
    uint64_t tracepoint;
    pid_t only_pid;
    struct listener *hits, *stacks;
    struct anchors *anchors; // if the means have an anchorage, and they are not shed
    struct breakpoint breakpoints[BREAKPOINT_LIMIT];
    size_t breakpoint_count;
    int64_t since_ns;
};

int64_t probes_since_ns(const struct probes *probes, const struct live_process *process)
{
    if (!probes || probes->since_ns == NONE)
        return NONE;
    return probes->means.anchorage ? anchors_since_ns(probes->anchors, process) : probes->since_ns;
}

static void describe_call(const struct probes *probes, const uint64_t *fields,
                          struct firing *firing)
{
    const struct exit *place = &firing->action->place;
    bool landed = firing->action->act == ACT_LAND;
    firing->task = probes->options.tasks ? fields[FIELD_TASK] : firing->thread->row.id;
    // With no top to measure from, this still rises as the stack grows.
    firing->depth = fields[FIELD_TOP] - fields[FIELD_SP] + (landed ? call_fetches.return_pops : 0);
    firing->link = landed ? fields[FIELD_PC] - place->skipped : arch_strip(fields[FIELD_LINK]);
}

// `hit` is filled in but for what depends on the action. `values` of the fields' values are known.
static void deliver(struct probes *probes, const struct site *site, const uint64_t *fields,
                    unsigned values, struct firing hit)
{
    hit.since_ns = probes_since_ns(probes, hit.thread->process);
    unsigned taken = 0;
    for (size_t i = 0; hit.since_ns != NONE && i < site->action_count; i++) {
        struct firing firing = hit;
        const struct action *action = firing.action = &site->actions[i];
        if (action->has_operand && taken >= values)
            continue;
        if (action->has_operand)
            firing.value = operand_value(&action->operand, fields[FIELD_VALUE0 + taken++]);
        if (!instructions_condition_holds(action->place.condition, fields[FIELD_FLAGS]) ||
            (firing.capture && !action_wants_stack(action)))
            continue;
        describe_call(probes, fields, &firing);
        probes->options.fired(probes->options.data, &firing);
    }
}

static void on_uprobe(struct probes *probes, struct live_thread *thread, const struct hit *hit,
                      const struct capture *stack)
{
    uint64_t fields[FIELD_COUNT];
    const struct site *site =
        probes->means.anchorage
            ? sites_read_place(probes->sites, thread->process->space, hit, fields)
            : sites_read_tracepoint(probes->sites, hit, fields);
    if (site)
        deliver(
            probes, site, fields, SITE_VALUES,
            (struct firing){.thread = thread, .time_ns = hit->capture.time_ns, .capture = stack});
}

static void on_hit(void *data, struct live_thread *thread, const struct hit *hit)
{
    on_uprobe(data, thread, hit, NULL);
}

static void on_stack(void *data, struct live_thread *thread, const struct hit *hit)
{
    on_uprobe(data, thread, hit, &hit->capture);
}

static void tell(void *data, const struct live_process *only, bool on, int64_t time_ns)
{
    const struct probes_options *options = &((const struct probes *)data)->options;
    if (options->toggled)
        options->toggled(options->data, only, options->tier, on, time_ns);
}

static void set_anchors(struct probes *probes)
{
    if (!probes->anchors)
        probes->anchors = anchors_new(
            probes->means.anchorage,
            &(struct anchors_options){probes->tracepoint, probes->options.binary, probes->only_pid,
                                      probes->options.tier, tell, probes});
}

static void on_toggled(void *data, bool on, int64_t time_ns)
{
    struct probes *probes = data;
    probes->since_ns = on ? time_ns : NONE;
    if (on && probes->means.anchorage) // each anchor tells of its own process
        set_anchors(probes);
    else
        tell(probes, probes->options.only, on, time_ns);
    if (!on)
        g_clear_pointer(&probes->anchors, anchors_close);
}

static bool has_beginnings(const struct sites *sites)
{
    for (guint i = 0; i < sites->all->len; i++)
        if (g_array_index(sites->all, struct site, i).fetches[FIELD_BEGINS])
            return true;
    return false;
}

static bool open_listeners(struct probes *probes, struct session *session, GError **error)
{
    bool is_anchored = probes->means.anchorage;
    if (!tracefs_event_id(probes->means.tracefs, probes->event, &probes->tracepoint, error) ||
        (is_anchored && !sites_place(probes->sites, error)))
        return false;
    struct listener_options options = {
        .name = "probes",
        .hook = {is_anchored ? HOOK_UPROBES : HOOK_TRACEPOINT, .tracepoint = probes->tracepoint,
                 .places = probes->sites->places},
        .only = probes->options.only,
        .stream = STREAM_PROBES,
        .tier = probes->options.tier,
        .cost_ns = HIT_COST_NS,
        .hit = on_hit,
        .toggled = on_toggled,
        .data = probes,
    };
    probes->hits = session_listen(session, &options, error);
    if (!probes->hits)
        return false;

    options.name = "stacks at probes";
    options.hook.filter = "begins == 1";
    options.hook.places = probes->sites->beginnings;
    options.stream = STREAM_SWITCH_STACKS;
    options.cost_ns = STACK_COST_NS;
    options.stacks = true;
    options.stack_bytes = probes->options.stack_bytes;
    options.hit = on_stack;
    options.toggled = NULL;
    // Pauses are worth having without their stacks.
    if (has_beginnings(probes->sites) && probes->options.stack_bytes)
        probes->stacks = session_listen(session, &options, NULL);
    if (is_anchored)
        set_anchors(probes);
    return true;
}

static void on_breakpoint(void *data, struct live_thread *thread, const struct hit *hit)
{
    const struct breakpoint *breakpoint = data;
    struct probes *probes = breakpoint->probes;
    uint64_t fields[FIELD_COUNT];
    unsigned values = site_read_capture(breakpoint->site, &hit->capture, fields);
    struct firing firing = {.thread = thread, .time_ns = hit->capture.time_ns};
    deliver(probes, breakpoint->site, fields, values, firing);
    firing.capture = &hit->capture;
    if (fields[FIELD_BEGINS] && probes->options.stack_bytes)
        deliver(probes, breakpoint->site, fields, values, firing);
}

// The set is on while all its breakpoints are.
static void on_breakpoint_toggled(void *data, bool on, int64_t time_ns)
{
    struct breakpoint *breakpoint = data;
    struct probes *probes = breakpoint->probes;
    breakpoint->is_on = on;
    for (size_t i = 0; i < probes->breakpoint_count; i++)
        on &= probes->breakpoints[i].is_on;
    if (on != (probes->since_ns != NONE))
        on_toggled(probes, on, time_ns);
}

static bool set_breakpoint(struct probes *probes, struct session *session, const struct site *site,
                           uint64_t bias, GError **error)
{
    g_assert(probes->breakpoint_count < BREAKPOINT_LIMIT);
    struct breakpoint *breakpoint = &probes->breakpoints[probes->breakpoint_count++];
    *breakpoint = (struct breakpoint){probes, site};
    struct listener_options options = {
        .name = "the processor's breakpoints",
        .hook = {HOOK_BREAKPOINT, .address = site->address + bias},
        .only = probes->options.only,
        .stream = STREAM_PROBES,
        .tier = probes->options.tier,
        .cost_ns = HIT_COST_NS + STACK_COST_NS,
        .stacks = true,
        .stack_bytes =
            MAX(FRAME_BYTES, site->fetches[FIELD_BEGINS] ? probes->options.stack_bytes : 0),
        .hit = on_breakpoint,
        .toggled = on_breakpoint_toggled,
        .data = breakpoint,
    };
    breakpoint->hits = session_listen(session, &options, error);
    return breakpoint->hits;
}

static bool set_breakpoints(struct probes *probes, struct session *session, uint64_t bias,
                            GError **error)
{
    const GArray *sites = probes->sites->all;
    for (guint i = 0; i < sites->len; i++) {
        if (!set_breakpoint(probes, session, &g_array_index(sites, struct site, i), bias, error)) {
            probes_disarm(probes);
            return false;
        }
    }
    return true;
}

static struct probes *probes_new(struct probes_options options)
{
    struct probes *probes = g_new(struct probes, 1);
    *probes = (struct probes){options, sites_new(options.actions, options.tasks),
                              .only_pid = options.only ? (pid_t)options.only->row.pid : 0,
                              .since_ns = NONE};
    return probes;
}

struct probes *probes_arm(struct session *session, struct uprobe_means means,
                          const struct probes_options *options, GError **error)
{
    struct probes *probes = probes_new(*options);
    probes->means = means;
    probes->event = sites_define(probes->sites, means.tracefs, options->binary, error);
    if (probes->event && open_listeners(probes, session, error))
        return probes;
    probes_free(probes);
    return NULL;
}

struct probes *probes_arm_breakpoints(struct session *session, const struct probes_options *options,
                                      uint64_t bias, GError **error)
{
    struct probes_options for_threads = *options;
    for_threads.tasks = NULL;
    struct probes *probes = probes_new(for_threads);
    for (int tries = 1; tries <= BREAKPOINT_TRIES; tries++)
        if (set_breakpoints(probes, session, bias, tries == BREAKPOINT_TRIES ? error : NULL))
            return probes;
    probes_free(probes);
    return NULL;
}

void probes_hand_over(struct probes *probes, const struct live_process *only)
{
    probes->options.only = only;
    if (probes_since_ns(probes, only) != NONE)
        tell(probes, only, true, probes_since_ns(probes, only));
}

void probes_disarm(struct probes *probes)
{
    if (!probes)
        return;
    g_clear_pointer(&probes->anchors, anchors_close);
    g_clear_pointer(&probes->stacks, listener_close);
    g_clear_pointer(&probes->hits, listener_close);
    while (probes->breakpoint_count)
        listener_close(probes->breakpoints[--probes->breakpoint_count].hits);
    probes->since_ns = NONE;
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    anchors_free(probes->anchors);
    if (probes->event)
        tracefs_remove_uprobes(probes->means.tracefs, probes->event);
    sites_free(probes->sites);
    g_free(probes);
}
