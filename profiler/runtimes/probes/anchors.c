#include "profiler/runtimes/probes/anchors.h"

#include "profiler/notes.h"

#include <sys/stat.h>

// An inherited anchor adds about 1 µs to the making of a thread, and under 0.1 µs to a switch.
#define INHERITING_THREADS_LIMIT 64
// Most forks are followed by an exec, and an anchor takes the lock on every address space that maps
// the binary.
#define EXEC_WAIT_NS (2 * NS_PER_MS)
// The threads of a process that ends exit one by one. That is no loss of its anchor.
#define EXIT_WAIT_NS (20 * NS_PER_MS)

struct anchorage {
    struct session *session;
    GPtrArray *sets; // struct anchors
};

struct anchors {
    struct anchorage *anchorage;
    struct anchors_options options;
    struct stat file;
    GHashTable *members; // by struct live_process
    GPtrArray *bridges;
    GHashTable *heirs; // by pid
    unsigned inheriting_threads;
    int64_t exit_ns; // when a thread of an heir last exited
};

// A process that maps the binary.
struct member {
    struct anchors *anchors;
    const struct live_process *process;
    struct listener *anchor; // NULL while it waits for one
    pid_t tid;               // the anchor's thread; it stays set if the anchor was refused
    bool is_anchored;        // as the records have it so far
    int64_t since_ns;
    int64_t orphaned_ns; // when the anchor's thread exited, or 0
};

struct bridge {
    struct anchors *anchors;
    pid_t pid;
    bool is_of_command; // which is being launched, and is not yet among the processes
    struct listener *listener;
};

// A process that has a bridge, or has inherited one. That lasts through an exec.
struct heir {
    bool is_whole;     // all its threads have; otherwise only the first is sure to
    int64_t copied_ns; // when it was forked; INT64_MAX if it has the bridge itself
    int64_t since_ns, ended_ns;
};

#define FOR_EACH_SET(anchorage, anchors)                                                           \
    struct anchors *anchors;                                                                       \
    for (guint set = 0;                                                                            \
         set < (anchorage)->sets->len && ((anchors) = (anchorage)->sets->pdata[set]); set++)

#define FOR_EACH_MEMBER(anchors, member)                                                           \
    GHashTableIter each;                                                                           \
    g_hash_table_iter_init(&each, (anchors)->members);                                             \
    for (struct member * member; g_hash_table_iter_next(&each, NULL, (void **)&(member));)

static void *key_of(const struct live_process *process)
{
    return GINT_TO_POINTER((pid_t)process->row.pid);
}

static void add_heir(struct anchors *anchors, void *key, bool is_whole, int64_t copied_ns,
                     int64_t since_ns)
{
    struct heir heir = {is_whole, copied_ns, since_ns, NONE};
    g_hash_table_insert(anchors->heirs, key, g_memdup2(&heir, sizeof heir));
}

static void toggle(struct member *member, bool on, int64_t time_ns)
{
    const struct anchors_options *options = &member->anchors->options;
    if (on == (member->since_ns != NONE))
        return;
    member->since_ns = on ? time_ns : NONE;
    options->toggled(options->data, member->process, on, time_ns);
}

static void on_anchor_toggled(void *data, bool on, int64_t time_ns)
{
    struct member *member = data;
    if (on && member->orphaned_ns) // its thread had gone before it was set
        return;
    member->is_anchored = on;
    toggle(member, on, time_ns);
}

static struct listener *open_anchor(const struct anchors *anchors, struct listener_options options)
{
    struct session *session = anchors->anchorage->session;
    options.name = "probes in a process";
    options.hook.type = HOOK_ANCHOR;
    options.hook.tracepoint = anchors->options.tracepoint;
    options.stream = STREAM_PROBES;
    options.tier = anchors->options.tier;
    options.every_cpu = true; // it is on no other thread, now or as the target grows
    g_autoptr(GError) error = NULL;
    struct listener *listener = session_listen(session, &options, &error);
    if (error)
        writer_add_note(session_writer(session), &note_source_left_out, 0, NONE, options.name,
                        NOTE_TEXT("reason", error->message));
    return listener;
}

// The oldest thread is the likeliest to last.
static void anchor_member(struct member *member)
{
    const GPtrArray *threads = member->process->threads;
    const struct live_thread *oldest = NULL;
    for (guint i = 0; !member->tid && i < threads->len; i++)
        if (!oldest || ((const struct live_thread *)threads->pdata[i])->row.id < oldest->row.id)
            oldest = threads->pdata[i];
    if (!oldest)
        return;
    member->tid = (pid_t)oldest->row.tid;
    member->anchor =
        open_anchor(member->anchors, (struct listener_options){.hook.tid = member->tid,
                                                               .toggled = on_anchor_toggled,
                                                               .data = member});
    if (!member->anchor)
        toggle(member, false, session_horizon_ns(member->anchors->anchorage->session));
}

static void drop_if_orphaned(struct member *member, int64_t now_ns)
{
    if (!member->orphaned_ns || now_ns - member->orphaned_ns < EXIT_WAIT_NS)
        return;
    g_clear_pointer(&member->anchor, listener_close);
    on_anchor_toggled(member, false, member->orphaned_ns);
    member->tid = 0;
    member->orphaned_ns = 0;
}

// Since when a bridge has held the probes in the process, or NONE. At a switch the kernel may swap
// two tasks' inherited events, and the exit of one then frees the other's. So a copy is trusted
// only until an heir's thread exits, and an heir gets an anchor of its own too.
static int64_t bridged_ns(const struct anchors *anchors, const struct live_process *process)
{
    const struct heir *heir = g_hash_table_lookup(anchors->heirs, key_of(process));
    return heir && heir->is_whole && heir->copied_ns > anchors->exit_ns ? heir->since_ns : NONE;
}

static struct member *add_member(struct anchors *anchors, const struct live_process *process)
{
    struct member *member = g_new(struct member, 1);
    *member = (struct member){anchors, process, .since_ns = bridged_ns(anchors, process)};
    g_hash_table_insert(anchors->members, (void *)process, member);
    return member;
}

static bool is_wanted(const struct anchors *anchors, const struct live_process *process)
{
    return !anchors->options.only || anchors->options.only == process->row.pid;
}

static bool is_of_binary(const struct anchors *anchors, const struct mapping *mapping)
{
    struct stat file;
    return mapping->binary && fstat(binary_fd(mapping->binary), &file) == 0 &&
           file.st_dev == anchors->file.st_dev && file.st_ino == anchors->file.st_ino;
}

static bool maps_binary(const struct anchors *anchors, const struct live_process *process)
{
    const struct mapping *mapping;
    for (size_t i = 0; (mapping = space_mapping(process->space, i)); i++)
        if (is_of_binary(anchors, mapping))
            return true;
    return false;
}

static void on_bridge_toggled(void *data, bool on, int64_t time_ns)
{
    const struct bridge *bridge = data;
    const struct live_thread *first =
        session_thread(bridge->anchors->anchorage->session, bridge->pid);
    if (!on)
        g_hash_table_remove_all(bridge->anchors->heirs);
    else if (first || bridge->is_of_command)
        add_heir(bridge->anchors, GINT_TO_POINTER(bridge->pid),
                 !first || first->process->threads->len == 1, INT64_MAX, time_ns);
}

static void add_bridge(struct anchors *anchors, pid_t pid)
{
    struct bridge *bridge = g_new(struct bridge, 1);
    *bridge = (struct bridge){anchors, pid, session_awaits_exec(anchors->anchorage->session)};
    g_ptr_array_add(anchors->bridges, bridge);
    bridge->listener = open_anchor(
        anchors,
        (struct listener_options){.hook = {.tid = pid, .inherited = !anchors->options.only},
                                  .toggled = on_bridge_toggled,
                                  .data = bridge});
}

static void close_bridges(struct anchors *anchors)
{
    for (guint i = 0; i < anchors->bridges->len; i++)
        listener_close(((struct bridge *)anchors->bridges->pdata[i])->listener);
    g_ptr_array_set_size(anchors->bridges, 0);
    g_hash_table_remove_all(anchors->heirs);
}

struct anchors *anchors_new(struct anchorage *anchorage, const struct anchors_options *options)
{
    struct anchors *anchors = g_new(struct anchors, 1);
    *anchors = (struct anchors){anchorage, *options, .members = live_process_table_new(g_free),
                                .bridges = g_ptr_array_new_with_free_func(g_free),
                                .heirs = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    fstat(binary_fd(options->binary), &anchors->file);
    g_ptr_array_add(anchorage->sets, anchors);
    if (session_awaits_exec(anchorage->session))
        add_bridge(anchors, session_pid(anchorage->session));

    const GPtrArray *processes = session_processes(anchorage->session);
    for (guint i = 0; i < processes->len; i++) {
        const struct live_process *process = processes->pdata[i];
        if (!options->only && process->threads->len <= INHERITING_THREADS_LIMIT)
            add_bridge(anchors, (pid_t)process->row.pid);
        if (is_wanted(anchors, process) && maps_binary(anchors, process))
            anchor_member(add_member(anchors, process));
    }
    return anchors;
}

void anchors_close(struct anchors *anchors)
{
    if (!anchors)
        return;
    close_bridges(anchors);
    FOR_EACH_MEMBER (anchors, member) {
        listener_close(member->anchor);
    }
    anchors_free(anchors);
}

void anchors_free(struct anchors *anchors)
{
    if (!anchors)
        return;
    g_ptr_array_remove(anchors->anchorage->sets, anchors);
    g_hash_table_unref(anchors->members);
    g_ptr_array_unref(anchors->bridges);
    g_hash_table_unref(anchors->heirs);
    g_free(anchors);
}

int64_t anchors_since_ns(const struct anchors *anchors, const struct live_process *process)
{
    const struct member *member = anchors ? g_hash_table_lookup(anchors->members, process) : NULL;
    return member ? member->since_ns : NONE;
}

struct anchorage *anchorage_new(struct session *session)
{
    return g_memdup2(&(struct anchorage){session, g_ptr_array_new()}, sizeof(struct anchorage));
}

void anchorage_free(struct anchorage *anchorage)
{
    g_ptr_array_unref(anchorage->sets);
    g_free(anchorage);
}

static void inherit(struct anchors *anchors, const struct live_process *process)
{
    const struct live_process *origin = process->origin;
    struct heir *from = g_hash_table_lookup(anchors->heirs, key_of(origin ? origin : process));
    bool is_forked = origin && from && !anchors->options.only &&
                     (from->is_whole || process->origin_tid == origin->row.pid);
    bool is_exec = !origin && from && from->is_whole &&
                   (from->ended_ns == NONE || process->row.exec_number > 0);
    if (is_forked || is_exec)
        add_heir(anchors, key_of(process), true, is_exec ? from->copied_ns : process->row.start_ns,
                 process->row.start_ns);
    else
        g_hash_table_remove(anchors->heirs, key_of(process));
}

void anchorage_begin_process(struct anchorage *anchorage, struct live_process *process)
{
    FOR_EACH_SET (anchorage, anchors) {
        inherit(anchors, process);
        if (process->origin && is_wanted(anchors, process) &&
            g_hash_table_contains(anchors->members, process->origin))
            add_member(anchors, process);
    }
}

void anchorage_end_process(struct anchorage *anchorage, const struct live_process *process)
{
    FOR_EACH_SET (anchorage, anchors) {
        struct heir *heir = g_hash_table_lookup(anchors->heirs, key_of(process));
        struct member *member = g_hash_table_lookup(anchors->members, process);
        if (member)
            drop_if_orphaned(member, process->row.end_ns);
        if (heir)
            heir->ended_ns = process->row.end_ns;
        if (member)
            listener_close(member->anchor);
        g_hash_table_remove(anchors->members, process);
    }
}

void anchorage_begin_thread(struct anchorage *anchorage, const struct live_thread *thread)
{
    FOR_EACH_SET (anchorage, anchors) {
        anchors->inheriting_threads +=
            thread->process->threads->len > 1 &&
            g_hash_table_contains(anchors->heirs, key_of(thread->process));
    }
}

static void doubt_copies(struct anchors *anchors, const struct live_thread *ended)
{
    const struct live_process *process = ended->process;
    if (process->is_succeeded || !g_hash_table_contains(anchors->heirs, key_of(process)))
        return;
    anchors->exit_ns = ended->row.end_ns;
    FOR_EACH_MEMBER (anchors, member) {
        bool is_ending = member->process == process && process->threads->len == 1;
        if (!member->is_anchored && !is_ending && bridged_ns(anchors, member->process) == NONE)
            toggle(member, false, anchors->exit_ns);
    }
}

void anchorage_end_thread(struct anchorage *anchorage, const struct live_thread *thread)
{
    FOR_EACH_SET (anchorage, anchors) {
        doubt_copies(anchors, thread);
        struct member *member = g_hash_table_lookup(anchors->members, thread->process);
        if (member && member->tid == thread->row.tid)
            member->orphaned_ns = thread->row.end_ns;
    }
}

void anchorage_map(struct anchorage *anchorage, struct live_process *process,
                   const struct mapping *mapping)
{
    FOR_EACH_SET (anchorage, anchors) {
        if (is_wanted(anchors, process) && !g_hash_table_contains(anchors->members, process) &&
            is_of_binary(anchors, mapping))
            anchor_member(add_member(anchors, process));
    }
}

static gboolean has_ended(G_GNUC_UNUSED void *pid, void *heir, G_GNUC_UNUSED void *data)
{
    return ((const struct heir *)heir)->ended_ns != NONE;
}

void anchorage_tick(struct anchorage *anchorage)
{
    int64_t horizon_ns = session_horizon_ns(anchorage->session);
    FOR_EACH_SET (anchorage, anchors) {
        bool is_crowded = anchors->inheriting_threads > INHERITING_THREADS_LIMIT;
        FOR_EACH_MEMBER (anchors, member) {
            drop_if_orphaned(member, horizon_ns);
            if (is_crowded || horizon_ns - member->process->row.start_ns >= EXEC_WAIT_NS)
                anchor_member(member);
        }
        if (is_crowded)
            close_bridges(anchors);
        g_hash_table_foreach_remove(anchors->heirs, has_ended, NULL);
    }
}
