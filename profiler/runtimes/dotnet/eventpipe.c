// Asks a .NET process, over its diagnostics socket, for its suspensions and for its perf map.
//
// Only the GC keyword is enabled: EventPipe has a lock of its own, and busier keywords make a
// convoy of it. If we die, the runtime's next write fails and it ends the session.
#include "profiler/host/clock.h"
#include "profiler/host/file_open.h"
#include "profiler/host/proc.h"
#include "profiler/host/remote.h"
#include "profiler/host/temp_files.h"
#include "profiler/notes.h"
#include "profiler/runtimes/client.h"
#include "profiler/runtimes/dotnet/dotnet_ipc.h"
#include "profiler/runtimes/dotnet/suspensions.h"
#include "profiler/runtimes/probes/tracker.h"

#define READ_LIMIT_BYTES (1 << 20)   // in one tick
#define PATIENCE_NS (5 * NS_PER_S)   // before we look for the socket only now and then
#define STARTUP_NS (200 * NS_PER_MS) // by when it would have made its socket
#define QUIET_NS (30 * NS_PER_MS)    // the runtime sends a batch every 100 ms
#define UNSENT_NS (200 * NS_PER_MS)
// A suspended runtime does not answer. Any other does so within this time, or is starting.
#define ANSWER_NS (300 * NS_PER_MS)
#define EVENT_COST_NS 1000

enum state { SEEKING, ASKED, STREAMING, OVER };

struct eventpipe {
    struct session *session;
    struct writer *writer;
    struct live_process *process;
    GPtrArray *temp_files;
    enum state state;
    char *socket_path;
    int stream_fd, map_fd;
    bool owns_map;     // we switched it on
    bool is_contained; // it has a pid namespace of its own
    bool was_late;     // to answer the request for events
    uint64_t session_id;

    GByteArray *received;
    struct nettrace *nettrace;
    struct suspensions suspensions;
    struct coverage coverage;
    int64_t opened_ns, asked_ns, received_ns, last_pause_ns, end_ns;
    int64_t clock_offset_ns; // NONE until the first event
};

static uint32_t thread_id_of(struct eventpipe *self, uint64_t tid)
{
    const GPtrArray *threads = self->process->threads;
    for (guint i = 0; i < threads->len; i++) {
        const struct live_thread *thread = threads->pdata[i];
        struct proc_status status = {.own_pid = thread->row.tid};
        if (self->is_contained)
            proc_status(thread->row.tid, &status);
        if ((uint64_t)status.own_pid == tid)
            return thread->row.id;
    }
    return 0;
}

static void write_pause(struct eventpipe *self, const struct suspension *suspension, int64_t end_ns)
{
    int64_t offset_ns = self->clock_offset_ns;
    struct pause pause = {
        .start_ns = suspension->start_ns + offset_ns,
        .sync_start_ns = NONE,
        .sync_end_ns =
            suspension->sync_end_ns ? MIN(suspension->sync_end_ns + offset_ns, end_ns) : end_ns,
        .end_ns = end_ns,
        .process_id = self->process->row.id,
        .thread_id = thread_id_of(self, suspension->tid),
        .cause = suspension->cause,
    };
    if (pause.start_ns < self->asked_ns || pause.start_ns > pause.sync_end_ns ||
        pause.end_ns > clock_now_ns())
        return;
    if (pause.start_ns < self->coverage.start_ns) {
        self->coverage.start_ns = pause.start_ns; // the session began before we read the reply
        writer_put(self->writer, TABLE_COVERAGE, &self->coverage);
    }
    self->last_pause_ns = pause.end_ns;
    writer_put(self->writer, TABLE_PAUSE, &pause);
}

// Ends coverage at `sure_ns`. A long suspension that is `open` then gets a row up to there, and a
// short one is left out of the coverage. It may be NULL.
static void end_coverage(struct eventpipe *self, int64_t sure_ns, const struct suspension *open)
{
    int64_t open_ns = open ? open->start_ns + self->clock_offset_ns : INT64_MAX;
    if (open && open_ns >= self->last_pause_ns && open_ns <= sure_ns - LONG_PAUSE_NS &&
        sure_ns < INT64_MAX) {
        write_pause(self, open, sure_ns);
        if (sure_ns < self->end_ns)
            self->coverage.evidence = EVIDENCE_LOWER_BOUND;
    } else {
        sure_ns = MIN(sure_ns, open_ns);
    }
    if (sure_ns < self->end_ns)
        writer_uncover(self->writer, &self->coverage,
                       MAX(MAX(sure_ns, self->last_pause_ns), self->coverage.start_ns));
}

static void on_event(void *data, const struct nettrace_event *event)
{
    struct eventpipe *self = data;
    if (self->clock_offset_ns == NONE) {
        // Its clock is ours, unless it has a time namespace of its own.
        int64_t start_ns = nettrace_start_ns(self->nettrace);
        bool is_ours = start_ns >= self->asked_ns && start_ns <= clock_now_ns();
        self->clock_offset_ns = is_ours ? 0 : self->asked_ns - start_ns;
    }
    int64_t offset_ns = self->clock_offset_ns;
    session_charge(self->session, EVENT_COST_NS);
    if (event->dropped)
        writer_put(self->writer, TABLE_LOSS,
                   &(struct loss){SOURCE_PAUSES, event->dropped_since_ns + offset_ns,
                                  event->time_ns + offset_ns, event->dropped});
    struct suspension ended;
    if (!suspensions_take(&self->suspensions, event, &ended))
        return;
    if (ended.end_ns + offset_ns > self->end_ns)
        end_coverage(self, self->end_ns, &ended);
    else if (ended.sync_end_ns <= ended.end_ns)
        write_pause(self, &ended, ended.end_ns + offset_ns);
}

static void *eventpipe_open(const struct client_target *target)
{
    struct eventpipe *self = g_new(struct eventpipe, 1);
    *self = (struct eventpipe){
        .session = target->session,
        .writer = session_writer(target->session),
        .process = target->process,
        .temp_files = target->temp_files,
        .stream_fd = -1,
        .map_fd = -1,
        .received = g_byte_array_new(),
        .nettrace = nettrace_new(on_event, self),
        .coverage = {0, target->process->row.id, SOURCE_PAUSES, EVIDENCE_EXACT},
        .opened_ns = clock_now_ns(),
        .end_ns = INT64_MAX,
        .clock_offset_ns = NONE,
    };
    return self;
}

static void seek(struct eventpipe *self, int64_t now_ns)
{
    pid_t pid = self->process->row.pid;
    g_autoptr(GPtrArray) paths = dotnet_sockets(pid);
    for (guint i = 0; i < paths->len && self->stream_fd < 0; i++) {
        g_free(self->socket_path);
        self->socket_path = g_strdup(paths->pdata[i]);
        self->stream_fd = dotnet_start_events(pid, self->socket_path);
    }
    self->asked_ns = now_ns;
    if (self->stream_fd < 0)
        return;
    self->state = ASKED;
    struct proc_status status;
    self->is_contained = proc_status(pid, &status) && status.own_pid != pid;
    writer_add_note(self->writer, &note_asked_dotnet_events, self->process->row.id, now_ns, NULL);
}

static void request_map(struct eventpipe *self, int64_t now_ns)
{
    pid_t pid = self->process->row.pid;
    g_auto(GStrv) environment = remote_words(pid, "environ");
    static const char *const variables[] = {"DOTNET_PerfMapEnabled", "COMPlus_PerfMapEnabled"};
    for (size_t i = 0; environment && i < G_N_ELEMENTS(variables); i++) {
        const char *value = g_environ_getenv(environment, variables[i]);
        if (value && (g_str_equal(value, "1") || g_str_equal(value, "3")))
            return;
    }
    self->owns_map = temp_files_expect_new_map(self->temp_files, pid);
    self->map_fd = dotnet_switch_perf_map(pid, self->socket_path, true);
    writer_add_note(self->writer, &note_asked_dotnet_map, self->process->row.id, now_ns, NULL);
}

static void read_map_reply(struct eventpipe *self)
{
    g_autoptr(GByteArray) reply = g_byte_array_new();
    if (remote_receive(self->map_fd, reply, DOTNET_HEADER_BYTES) && reply->len == 0)
        return;
    if (reply->len == DOTNET_HEADER_BYTES && !dotnet_reply_is_ok(reply)) {
        self->owns_map = false;
        writer_add_note(self->writer, &note_names_dotnet, self->process->row.id, NONE, NULL);
    }
    file_close(self->map_fd);
    self->map_fd = -1;
}

// What the runtime had not sent yet is missing, so coverage ends a little earlier.
static void give_up(struct eventpipe *self, const char *why)
{
    nettrace_flush(self->nettrace);
    end_coverage(self, MIN(self->end_ns, clock_now_ns() - UNSENT_NS),
                 suspensions_open(&self->suspensions));
    if (why)
        writer_add_note(self->writer,
                        self->state == STREAMING ? &note_pauses_dotnet_partly : &note_pauses_dotnet,
                        self->process->row.id, NONE, NULL, NOTE_TEXT("reason", why));
    self->state = OVER;
}

static void read_stream(struct eventpipe *self, int64_t now_ns)
{
    GByteArray *received = self->received;
    bool is_open = remote_receive(self->stream_fd, received, READ_LIMIT_BYTES);
    if (self->state == ASKED && received->len >= DOTNET_SESSION_REPLY_BYTES &&
        dotnet_reply_is_ok(received)) {
        self->session_id = dotnet_reply_session_id(received);
        g_byte_array_remove_range(received, 0, DOTNET_SESSION_REPLY_BYTES);
        if (self->was_late) {
            self->coverage.evidence = EVIDENCE_LOWER_BOUND;
            writer_add_note(self->writer, &note_dotnet_slow_answer, self->process->row.id, now_ns,
                            NULL);
        }
        writer_cover(self->writer, &self->coverage, MIN(now_ns, self->end_ns));
        self->state = STREAMING;
    }
    if (self->state == ASKED) {
        self->was_late = now_ns - self->asked_ns >= ANSWER_NS && !self->process->row.parent_id &&
                         !session_options(self->session)->command;
        if (!is_open || received->len >= DOTNET_SESSION_REPLY_BYTES)
            give_up(self, "it refused the request for events");
        return;
    }
    g_autoptr(GError) error = NULL;
    if (received->len)
        self->received_ns = now_ns;
    nettrace_feed(self->nettrace, received->data, received->len, &error);
    g_byte_array_set_size(received, 0);
    if (nettrace_is_complete(self->nettrace) || now_ns - self->received_ns >= QUIET_NS)
        nettrace_flush(self->nettrace);
    if (nettrace_is_complete(self->nettrace)) {
        end_coverage(self, self->end_ns, suspensions_open(&self->suspensions));
        self->state = OVER;
    } else if (error || !is_open) {
        give_up(self, error ? error->message : NULL);
    }
}

static void eventpipe_tick(void *data, int64_t now_ns)
{
    struct eventpipe *self = data;
    enum state before = self->state;
    if (before == ASKED || before == STREAMING) // the socket holds little
        session_hurry(self->session);
    if (self->state == SEEKING &&
        (now_ns - self->opened_ns < PATIENCE_NS || now_ns - self->asked_ns > PATIENCE_NS))
        seek(self, now_ns);
    else if (self->state == ASKED || self->state == STREAMING)
        read_stream(self, now_ns);
    // The runtime serves one request at a time, and a large map takes a while.
    if (before == ASKED && self->state != ASKED)
        request_map(self, now_ns);
    if (self->map_fd >= 0)
        read_map_reply(self);
    if (self->state == OVER && self->stream_fd >= 0) {
        file_close(self->stream_fd);
        self->stream_fd = -1;
    }
}

static void eventpipe_close(void *data, int64_t end_ns, bool is_alive, int64_t deadline_ns)
{
    struct eventpipe *self = data;
    pid_t pid = self->process->row.pid;
    self->end_ns = end_ns;
    if (self->state == ASKED || self->state == STREAMING)
        read_stream(self, clock_now_ns());
    // Stopping makes the runtime send what it has buffered.
    int stop_fd = is_alive && self->state == STREAMING
                      ? dotnet_stop_events(pid, self->socket_path, self->session_id)
                      : -1;
    while (stop_fd >= 0 && self->state == STREAMING && remote_wait(self->stream_fd, deadline_ns))
        read_stream(self, clock_now_ns());
    if (self->state == SEEKING && (is_alive || end_ns - self->opened_ns > STARTUP_NS))
        give_up(self, "it has no diagnostics socket that we may use, as with "
                      "DOTNET_EnableDiagnostics=0");
    else if (self->state != OVER)
        give_up(self, self->state == ASKED && is_alive ? "it did not answer" : NULL);

    int disable_fd =
        is_alive && self->owns_map ? dotnet_switch_perf_map(pid, self->socket_path, false) : -1;
    int fds[] = {stop_fd, disable_fd, self->map_fd, self->stream_fd};
    if (disable_fd >= 0)
        remote_wait(disable_fd, deadline_ns);
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        file_close(fds[i]);
    nettrace_free(self->nettrace);
    g_byte_array_unref(self->received);
    g_free(self->socket_path);
    g_free(self);
}

const struct client_class eventpipe_client = {
    .without = &note_pauses_dotnet_no_ask,
    .reader = &dotnet_reader,
    .open = eventpipe_open,
    .tick = eventpipe_tick,
    .close = eventpipe_close,
};
