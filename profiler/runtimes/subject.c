#include "profiler/runtimes/subject.h"

#include "profiler/host/clock.h"
#include "profiler/host/temp_files.h"
#include "profiler/notes.h"
#include "profiler/runtimes/settings.h"

#include <elf.h>

#define BRIEF_NS (200 * NS_PER_MS) // a process may have lived this long before we hear of it

// A client that knows one architecture's frames or code is never opened on another, so that nothing
// that it would have recorded is covered.
static const struct {
    const struct client_class *class;
    int only_machine;  // as in an ELF header; 0 for any
    const char *lacks; // on the others
} clients[] = {
    [PROTOCOL_JVM_ATTACH] = {&hotspot_client, EM_X86_64,
                             "Java frames have names only from a perf map, and waits for "
                             "java.util.concurrent's locks are not examined"},
    [PROTOCOL_EVENTPIPE] =
        {&eventpipe_client, EM_X86_64,
         "its pauses are not recorded, and its precompiled methods have no names"},
    [PROTOCOL_BEAM_MEMORY] = {&beam_names_client, EM_X86_64,
                              "Erlang functions have names only from a perf map"},
    [PROTOCOL_V8_MEMORY] = {&v8_client, EM_X86_64,
                            "JavaScript frames have names only from a perf map"},
    [PROTOCOL_CPYTHON_MEMORY] = {&python_client},
    [PROTOCOL_GO_MEMORY] = {&go_client},
};

struct subject *subject_new(struct session *session, struct live_process *process,
                            uint32_t stop_event_id)
{
    struct subject *subject = g_new(struct subject, 1);
    *subject = (struct subject){session, process, g_array_new(false, false, sizeof(struct binding)),
                                tracker_new(session, process, stop_event_id),
                                .temp_files = temp_files_new()};
    return subject;
}

void subject_free(struct subject *subject)
{
    if (subject->client)
        subject->client_class->close(subject->client, clock_now_ns(), false, 0);
    if (subject->reader)
        subject->client_class->reader->free(subject->reader);
    g_clear_pointer(&subject->symbols, g_array_unref);
    for (guint i = 0; i < subject->bindings->len; i++)
        g_array_index(subject->bindings, struct binding, i).watched->users--;
    g_array_unref(subject->bindings);
    tracker_free(subject->tracker);
    g_ptr_array_unref(subject->temp_files);
    g_free(subject);
}

struct binding *subject_binding(const struct subject *subject, const struct watched *watched)
{
    for (guint i = 0; subject && i < subject->bindings->len; i++)
        if (g_array_index(subject->bindings, struct binding, i).watched == watched)
            return &g_array_index(subject->bindings, struct binding, i);
    return NULL;
}

static void remove_tiers(GString *name, const void *tiers)
{
    g_autofree char *plain = g_regex_replace_literal(tiers, name->str, -1, 0, "", 0, NULL);
    if (plain)
        g_string_assign(name, plain);
}

void subject_cover(struct subject *subject, const struct watched *watched)
{
    static const enum tier tiers[] = {TIER_PAUSE_PROBES, TIER_FREQUENT_PROBES};
    for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++) {
        int64_t since_ns = watched_since_ns(watched, subject->process, tiers[i]);
        if (since_ns != NONE)
            tracker_toggle(subject->tracker, watched->plan, tiers[i], true, since_ns);
    }
    for (int source = 0; source_names[source]; source++)
        if (watched->sampled >> source & 1)
            tracker_cover_sampled(subject->tracker, source);
}

void subject_bind(struct subject *subject, struct binding binding)
{
    const struct runtime *runtime = binding.watched->runtime;
    binding.watched->users++;
    g_array_append_val(subject->bindings, binding);
    if (runtime && runtime->tiers)
        space_tidy_names(subject->process->space, remove_tiers, runtime->tiers);
    if (binding.watched->plan->variable)
        tracker_watch_processors(subject->tracker, binding.watched->plan->variable + binding.bias);
}

static void open_reader(struct subject *subject, struct binary *binary, uint64_t bias)
{
    const struct frame_reader *reader = subject->client_class->reader;
    if (!subject->symbols) {
        subject->symbols = g_array_new(false, false, sizeof(struct binary_symbol));
        for (const char *const *pattern = reader->symbols; *pattern; pattern++) {
            g_autoptr(GArray) found = binary_find_symbols(binary, *pattern);
            g_array_append_vals(subject->symbols, found->data, found->len);
        }
        for (guint i = 0; i < subject->symbols->len; i++)
            g_array_index(subject->symbols, struct binary_symbol, i).address += bias;
    }
    subject->reader = reader->open((pid_t)subject->process->row.pid, subject->symbols);
    space_set_reader(subject->process->space, reader, subject->reader);
}

static void open_client(struct subject *subject, const struct watched *watched)
{
    enum protocol protocol = watched->runtime->protocol;
    const struct client_class *class = subject->client_class = clients[protocol].class;
    if (clients[protocol].only_machine && clients[protocol].only_machine != arch.elf_machine) {
        writer_add_note(session_writer(subject->session), &note_runtime_not_ported,
                        subject->process->row.id, NONE, watched->runtime->name,
                        NOTE_TEXT("architecture", arch.name),
                        NOTE_TEXT("reason", clients[protocol].lacks));
        return;
    }
    struct client_target target = {subject->session, subject->process, watched->plan->binary,
                                   subject_binding(subject, watched)->bias, subject->temp_files};
    subject->client_of = watched;
    if (class->reader)
        open_reader(subject, target.binary, target.bias);
    target.reader = subject->reader;
    if (session_options(subject->session)->ask || !class->without)
        subject->client = class->open(&target);
    else
        writer_add_note(session_writer(subject->session), class->without, subject->process->row.id,
                        NONE, NULL);
    if (subject->client)
        space_review_names(subject->process->space, class->review, subject->client);
}

void subject_greet(struct subject *subject, const struct watched *watched, const GPtrArray *added,
                   time_t since_s)
{
    const struct process *row = &subject->process->row;
    struct writer *writer = session_writer(subject->session);
    subject_cover(subject, watched);
    g_autofree char *name = g_path_get_basename(binary_path(watched->plan->binary));
    if (watched->limit.type)
        writer_add_note(writer, watched->limit.type, row->id, NONE, name,
                        NOTE_TEXT("reason", watched->limit.reason),
                        NOTE_TEXT("runtime", watched->runtime ? watched->runtime->name : "native"));
    settings_note(watched->plan, row, writer);
    const struct directive *processors = plan_find(watched->plan, DIRECTIVE_PROCESSORS);
    if (processors && processors->environment)
        tracker_set_processors(subject->tracker, settings_number(row->pid, processors->environment),
                               row->start_ns);
    for (guint i = 0; i < added->len; i++) {
        const struct directive *directive = added->pdata[i];
        if (g_ptr_array_find(watched->plan->in_force, directive, NULL) &&
            !settings_keep_temp_files(directive, row->pid,
                                      session_options(subject->session)->command))
            for (char **pattern = directive->temp_files; pattern && *pattern; pattern++)
                temp_files_expect(subject->temp_files, row->pid, *pattern, since_s);
    }
    if (watched->runtime && clients[watched->runtime->protocol].class && !subject->client_class)
        open_client(subject, watched);
}

void subject_inherit(struct subject *subject, const struct subject *origin)
{
    if (!origin->reader || origin->client_class->without)
        return;
    subject->symbols = g_array_ref(origin->symbols);
    open_client(subject, origin->client_of);
}

void subject_tick(struct subject *subject, int64_t now_ns)
{
    tracker_tick(subject->tracker, now_ns);
    SUBJECT_NOTIFY(subject, tick, now_ns);
}

// A process that had gone was unreadable for that reason alone. A brief one may have gone, or run
// another program, as it was read, and such processes come in thousands.
static void note_reader(struct subject *subject)
{
    const struct process *row = &subject->process->row;
    struct writer *writer = session_writer(subject->session);
    const char *obstacle = subject->client_class->reader->obstacle(subject->reader);
    uint64_t torn = space_torn_frames(subject->process->space);
    bool is_brief = row->end_ns != NONE && row->end_ns - row->start_ns <= BRIEF_NS;
    if (obstacle && !is_brief && !subject->process->is_gone)
        writer_add_note(writer, &note_names_runtime, row->id, NONE, row->runtime,
                        NOTE_TEXT("reason", obstacle));
    if (torn)
        writer_add_note(writer, &note_names_torn, row->id, NONE, row->runtime,
                        NOTE_NUMBER("frames", torn));
}

void subject_finish(struct subject *subject, int64_t end_ns, bool is_alive, int64_t deadline_ns)
{
    tracker_finish(subject->tracker, end_ns);
    space_review_names(subject->process->space, NULL, NULL);
    space_set_reader(subject->process->space, NULL, NULL);
    if (subject->reader)
        note_reader(subject);
    if (subject->client)
        subject->client_class->close(g_steal_pointer(&subject->client), end_ns, is_alive,
                                     deadline_ns);
}
