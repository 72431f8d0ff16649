// All the uprobes of a set are one kernel event, whose `site` field says which fired. So they come
// on together, and cost one descriptor for each thread and CPU however many they are. Each
// breakpoint is an event of its own, and the same fields are worked out from its registers.
#include "profiler/runtimes/probes/probes.h"

#include "profiler/runtimes/probes/breakpoints.h"

#include <inttypes.h>

#define HIT_COST_NS 3000
#define STACK_COST_NS 1000 // on top of the hit that it comes with
#define FRAME_BYTES 512    // of the stack at a breakpoint, for its return address and operands
// A thread that is born as a breakpoint is set may get it twice, and then has too few left.
#define BREAKPOINT_TRIES 3

enum field { SITE, PC, SP, LINK, FLAGS, TASK, TOP, VALUE0, VALUE1, BEGINS, FIELD_COUNT };
enum { VALUE_COUNT = VALUE1 - VALUE0 + 1 };
// "stack", "cpu" and "comm" would mean something else in a filter.
static const char *const field_names[FIELD_COUNT] = {"site", "at",  "frame",  "link",   "status",
                                                     "task", "top", "value0", "value1", "begins"};

struct breakpoint {
    struct probes *probes;
    size_t site;
    struct listener *hits;
    bool is_on;
};

struct probes {
    struct probes_options options;
    GArray *actions; // by address, so that a site is a run of them, known by its first index
    struct tracefs *tracefs;
    const char *event;
    struct tracefs_field fields[FIELD_COUNT];
    struct listener *hits, *stacks;
    struct breakpoint breakpoints[BREAKPOINT_LIMIT];
    size_t breakpoint_count;
    int64_t since_ns;
};

static const struct action *action_at(const struct probes *probes, size_t index)
{
    return &g_array_index(probes->actions, struct action, index);
}

static size_t site_end(const struct probes *probes, size_t first)
{
    size_t end = first;
    while (end < probes->actions->len &&
           action_at(probes, end)->place.address == action_at(probes, first)->place.address)
        end++;
    return end;
}

static bool wants_stack(const struct action *action)
{
    return action->act == ACT_BEGIN && !action->of_sync;
}

static void describe_call(const struct probes *probes, const uint64_t *fields,
                          struct firing *firing)
{
    const struct exit *place = &firing->action->place;
    bool landed = firing->action->act == ACT_LAND;
    firing->task = probes->options.tasks ? fields[TASK] : firing->thread->row.id;
    // With no top to measure from, this still rises as the stack grows.
    firing->depth = fields[TOP] - fields[SP] + (landed ? call_fetches.return_pops : 0);
    firing->link = landed ? fields[PC] - place->skipped : fields[LINK];
}

static void deliver(struct probes *probes, struct live_thread *thread, int64_t time_ns,
                    const uint64_t *fields, unsigned values, const struct capture *capture)
{
    if (probes->since_ns == NONE)
        return;
    unsigned slot = VALUE0;
    for (size_t i = fields[SITE], end = site_end(probes, i); i < end; i++) {
        const struct action *action = action_at(probes, i);
        struct firing firing = {action, thread, time_ns, probes->since_ns, .capture = capture};
        if (action->has_operand && slot - VALUE0 >= values)
            continue;
        if (action->has_operand)
            firing.value = operand_value(&action->operand, fields[slot++]);
        if (!instructions_condition_holds(action->place.condition, fields[FLAGS]) ||
            (capture && !wants_stack(action)))
            continue;
        describe_call(probes, fields, &firing);
        probes->options.fired(probes->options.data, &firing);
    }
}

static bool read_fields(const struct probes *probes, const struct hit *hit, uint64_t *fields)
{
    for (int i = 0; i < FIELD_COUNT; i++)
        if (!tracefs_field_read(probes->fields[i], hit->raw, hit->raw_bytes, &fields[i]))
            return false;
    return true;
}

static void on_hit(void *data, struct live_thread *thread, const struct hit *hit)
{
    uint64_t fields[FIELD_COUNT];
    if (read_fields(data, hit, fields))
        deliver(data, thread, hit->capture.time_ns, fields, VALUE_COUNT, NULL);
}

static void on_stack(void *data, struct live_thread *thread, const struct hit *hit)
{
    uint64_t fields[FIELD_COUNT];
    if (read_fields(data, hit, fields))
        deliver(data, thread, hit->capture.time_ns, fields, VALUE_COUNT, &hit->capture);
}

static void on_toggled(void *data, bool on, int64_t time_ns)
{
    struct probes *probes = data;
    probes->since_ns = on ? time_ns : NONE;
    if (probes->options.toggled)
        probes->options.toggled(probes->options.data, probes->options.only, probes->options.tier,
                                on, time_ns);
}

// Fills in the fields that any probe at the site has. The others stay NULL.
static void choose_fetches(const struct probes *probes, size_t first, const char **fetches)
{
    fetches[PC] = call_fetches.pc;
    fetches[SP] = call_fetches.sp;
    fetches[LINK] = call_fetches.return_address;
    fetches[FLAGS] = call_fetches.flags;
    int slot = VALUE0;
    for (size_t i = first, end = site_end(probes, first); i < end; i++) {
        const struct action *action = action_at(probes, i);
        if (action->has_operand && slot <= VALUE1)
            fetches[slot++] = action->operand.fetch;
        if (wants_stack(action))
            fetches[BEGINS] = "\\1";
    }
}

static char *spell_fields(const struct probes *probes, size_t first)
{
    g_autofree char *site = g_strdup_printf("\\%zu", first);
    const char *fetches[FIELD_COUNT] = {site};
    choose_fetches(probes, first, fetches);
    const struct directive *tasks = probes->options.tasks;
    struct operand identity, top;
    if (tasks && operand_parse(tasks->identity, NULL, &identity) &&
        operand_parse(tasks->stack_top, NULL, &top)) {
        fetches[TASK] = identity.fetch;
        fetches[TOP] = top.fetch;
    }
    GString *text = g_string_new(NULL);
    for (int i = 0; i < FIELD_COUNT; i++)
        g_string_append_printf(text, " %s=%s:u64", field_names[i], fetches[i] ? fetches[i] : "\\0");
    return g_string_free(text, false);
}

static bool define_event(struct probes *probes, GError **error)
{
    struct binary *binary = probes->options.binary;
    g_autoptr(GArray) uprobes = g_array_new(false, false, sizeof(struct tracefs_uprobe));
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (size_t first = 0, end; first < probes->actions->len; first = end) {
        end = site_end(probes, first);
        uint64_t address = action_at(probes, first)->place.address, semaphore = 0;
        for (size_t i = first; i < end; i++)
            semaphore = MAX(semaphore, action_at(probes, i)->semaphore);
        g_ptr_array_add(texts, spell_fields(probes, first));
        struct tracefs_uprobe uprobe = {.fields = texts->pdata[texts->len - 1]};
        if (!binary_file_offset(binary, address, &uprobe.offset) ||
            (semaphore && !binary_file_offset(binary, semaphore, &uprobe.semaphore_offset)))
            return stall_fail(error, STALL_ERROR_INPUT,
                              "the probe at 0x%" PRIx64 " lies outside the file", address);
        g_array_append_val(uprobes, uprobe);
    }
    probes->event = tracefs_add_uprobes(probes->tracefs, binary_fd(binary),
                                        (const void *)uprobes->data, uprobes->len, error);
    for (int i = 0; probes->event && i < FIELD_COUNT; i++)
        if (!tracefs_event_field(probes->tracefs, probes->event, field_names[i], &probes->fields[i],
                                 error))
            return false;
    return probes->event;
}

static bool open_listeners(struct probes *probes, struct session *session, GError **error)
{
    uint64_t id;
    if (!tracefs_event_id(probes->tracefs, probes->event, &id, error))
        return false;
    struct listener_options options = {
        .name = "probes",
        .hook = {HOOK_TRACEPOINT, .tracepoint = id},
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

    bool has_beginnings = false;
    for (guint i = 0; i < probes->actions->len; i++)
        has_beginnings |= wants_stack(action_at(probes, i));
    if (!has_beginnings || !probes->options.stack_bytes)
        return true;
    options.name = "stacks at probes";
    options.hook.filter = "begins == 1";
    options.stream = STREAM_SWITCH_STACKS;
    options.cost_ns = STACK_COST_NS;
    options.stacks = true;
    options.stack_bytes = probes->options.stack_bytes;
    options.hit = on_stack;
    options.toggled = NULL;
    // Pauses are worth having without their stacks.
    probes->stacks = session_listen(session, &options, NULL);
    return true;
}

static void on_breakpoint(void *data, struct live_thread *thread, const struct hit *hit)
{
    const struct breakpoint *breakpoint = data;
    struct probes *probes = breakpoint->probes;
    const char *fetches[FIELD_COUNT] = {NULL};
    choose_fetches(probes, breakpoint->site, fetches);
    uint64_t fields[FIELD_COUNT] = {breakpoint->site};
    unsigned values = VALUE_COUNT;
    for (int i = FIELD_COUNT; i-- > 0;)
        if (fetches[i] && !operand_fetch(fetches[i], &hit->capture, &fields[i]) && i >= VALUE0)
            values = i - VALUE0;
    deliver(probes, thread, hit->capture.time_ns, fields, values, NULL);
    if (fields[BEGINS] && probes->options.stack_bytes)
        deliver(probes, thread, hit->capture.time_ns, fields, values, &hit->capture);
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

static bool set_breakpoint(struct probes *probes, struct session *session, size_t site,
                           uint64_t bias, GError **error)
{
    g_assert(probes->breakpoint_count < BREAKPOINT_LIMIT);
    struct breakpoint *breakpoint = &probes->breakpoints[probes->breakpoint_count++];
    *breakpoint = (struct breakpoint){probes, site};
    const char *fetches[FIELD_COUNT] = {NULL};
    choose_fetches(probes, site, fetches);
    struct listener_options options = {
        .name = "the processor's breakpoints",
        .hook = {HOOK_BREAKPOINT, .address = action_at(probes, site)->place.address + bias},
        .only = probes->options.only,
        .stream = STREAM_PROBES,
        .tier = probes->options.tier,
        .cost_ns = HIT_COST_NS + STACK_COST_NS,
        .stacks = true,
        .stack_bytes = MAX(FRAME_BYTES, fetches[BEGINS] ? probes->options.stack_bytes : 0),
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
    for (size_t site = 0; site < probes->actions->len; site = site_end(probes, site)) {
        if (!set_breakpoint(probes, session, site, bias, error)) {
            probes_disarm(probes);
            return false;
        }
    }
    return true;
}

static int compare_actions(const void *left, const void *right)
{
    const struct action *a = left, *b = right;
    if (a->place.address != b->place.address)
        return a->place.address < b->place.address ? -1 : 1;
    if (a->act != b->act)
        return (int)a->act - (int)b->act;
    // A sync function that the pause's own jumps to ends at the same return, and must end first.
    return b->of_sync - a->of_sync;
}

static struct probes *probes_new(const struct probes_options *options)
{
    struct probes *probes = g_new(struct probes, 1);
    *probes = (struct probes){*options, g_array_copy((GArray *)options->actions), .since_ns = NONE};
    g_array_sort(probes->actions, compare_actions);
    return probes;
}

struct probes *probes_arm(struct session *session, struct tracefs *tracefs,
                          const struct probes_options *options, GError **error)
{
    struct probes *probes = probes_new(options);
    probes->tracefs = tracefs;
    if (define_event(probes, error) && open_listeners(probes, session, error))
        return probes;
    probes_free(probes);
    return NULL;
}

struct probes *probes_arm_breakpoints(struct session *session, const struct probes_options *options,
                                      uint64_t bias, GError **error)
{
    struct probes *probes = probes_new(options);
    probes->options.tasks = NULL;
    for (int tries = 1; tries <= BREAKPOINT_TRIES; tries++)
        if (set_breakpoints(probes, session, bias, tries == BREAKPOINT_TRIES ? error : NULL))
            return probes;
    probes_free(probes);
    return NULL;
}

void probes_hand_over(struct probes *probes, const struct live_process *only)
{
    probes->options.only = only;
    if (probes->since_ns != NONE)
        on_toggled(probes, true, probes->since_ns);
}

void probes_disarm(struct probes *probes)
{
    if (!probes)
        return;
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
    if (probes->event)
        tracefs_remove_uprobes(probes->tracefs, probes->event);
    g_array_unref(probes->actions);
    g_free(probes);
}

int64_t probes_since_ns(const struct probes *probes)
{
    return probes ? probes->since_ns : NONE;
}
