// Asks a JVM for its perf map, as `jcmd PID Compiler.perfmap` does.
//
// The JVM opens its attach socket when it gets SIGQUIT and finds a trigger file. In any other case
// that signal kills it, or has it print every thread's stack into its own output. So the signal is
// sent at most once, and only when everything says that it will be understood.
//
// The map is a snapshot, and a JVM that exits cannot be asked at the end, so the request is
// repeated, ever more rarely.
#include "profiler/host/clock.h"
#include "profiler/host/jvm_trigger.h"
#include "profiler/host/remote.h"
#include "profiler/host/temp_files.h"
#include "profiler/notes.h"
#include "profiler/runtimes/clients/client.h"
#include "profiler/runtimes/clients/jvm_state.h"
#include "profiler/stacks/elf/elf_file.h"

#define LOOK_NS (50 * NS_PER_MS)
#define LEAST_INTERVAL_NS (250 * NS_PER_MS)
#define MOST_INTERVAL_NS (60 * NS_PER_S)
#define PATIENCE_NS (10 * NS_PER_S) // for a running JVM to open its socket, as jcmd has
#define REST_FACTOR 50              // the JVM rests this many times as long as it took to answer
#define WARM_CPU_NS (3 * NS_PER_S) // one that has run so long has much code, and little that is new
#define REPLY_LIMIT_BYTES 4096

// HOPING: it must not be signalled, but may open its socket by itself, as under -Xrs.
enum state { STARTING, HOPING, SIGNALLED, RESTING, ASKED, OVER };

static const char *const reasons[] = {
    [JVM_STOPPED] = "the JVM was stopped or frozen, so it was not asked for them",
    [JVM_IN_SAFEPOINT] = "the JVM stayed in one safepoint, so it was not asked for them",
    [JVM_TOO_OLD] = "this JVM has no Compiler.perfmap, which came with OpenJDK 16",
    [JVM_CANNOT_WRITE] = "the JVM may not write /tmp/perf-PID.map",
    [JVM_NO_ROOM] = "the JVM is too near its limit on threads to start its attach listener",
    [JVM_WOULD_MISREAD] = ("the JVM cannot safely be asked for them, as with "
                           "-XX:+DisableAttachMechanism, or inside another program that lacks "
                           "-XX:+StartAttachListener"),
};

struct jvm {
    struct session *session;
    struct writer *writer;
    struct live_process *process;
    GPtrArray *temp_files;
    pid_t pid;
    enum state state;
    struct jvm_state target;
    enum jvm_obstacle obstacle; // to the last request
    enum jvm_obstacle refusal;  // when HOPING, why it got no signal
    int trigger_line;           // when SIGNALLED
    int fd;
    GByteArray *reply;
    bool has_asked;
    int64_t opened_ns, asked_ns, next_ns;
    int64_t held_ns; // when it was signalled, or last seen unable to answer
};

static void give_up(struct jvm *self, const char *why)
{
    writer_add_note(self->writer, &note_names_java, self->process->row.id, NONE, NULL,
                    NOTE_TEXT("reason", why));
    self->state = OVER;
}

static void withdraw_trigger(struct jvm *self)
{
    jvm_trigger_withdraw(self->trigger_line);
    self->trigger_line = -1;
}

static bool ask(struct jvm *self, const struct proc_status *status, int64_t now_ns)
{
    // The protocol's version, the command, and always three arguments.
    static const char message[] = "1\0jcmd\0Compiler.perfmap\0\0";
    g_autofree char *path = g_strdup_printf("/tmp/.java_pid%d", status->own_pid);
    self->fd = remote_connect(self->pid, path);
    if (self->fd < 0)
        return false;
    if (!self->has_asked) {
        temp_files_expect_new_map(self->temp_files, self->pid);
        writer_add_note(self->writer, &note_asked_jvm_map, self->process->row.id, now_ns, NULL);
    }
    withdraw_trigger(self);
    remote_send(self->fd, message, sizeof message);
    g_byte_array_set_size(self->reply, 0);
    self->has_asked = true;
    self->asked_ns = now_ns;
    self->state = ASKED;
    return true;
}

static void start_listener(struct jvm *self, const struct proc_status *status, int64_t now_ns)
{
    self->obstacle = jvm_state_judge_signal(&self->target, status);
    if (self->obstacle == JVM_STARTING || self->obstacle == JVM_STOPPED)
        return;
    if (self->obstacle == JVM_CLEAR)
        self->trigger_line = jvm_trigger_start(self->pid, status);
    if (self->trigger_line < 0) {
        self->refusal = self->obstacle == JVM_CLEAR ? JVM_WOULD_MISREAD : self->obstacle;
        self->state = HOPING;
        return;
    }
    writer_add_note(self->writer, &note_asked_jvm_socket, self->process->row.id, now_ns, NULL);
    self->state = SIGNALLED;
    self->held_ns = self->next_ns = now_ns;
}

// Takes the next step towards a map, if the JVM is fit for it. A request to one that cannot answer
// would be carried out after we have gone, and leave the map behind.
static void advance(struct jvm *self, int64_t now_ns)
{
    struct proc_status status;
    self->obstacle = proc_status(self->pid, &status)
                         ? jvm_state_judge_request(&self->target, &status)
                         : JVM_STARTING;
    if (self->obstacle == JVM_TOO_OLD)
        give_up(self, reasons[JVM_TOO_OLD]);
    if (self->obstacle != JVM_CLEAR)
        self->held_ns = now_ns;
    if (self->obstacle != JVM_CLEAR || ask(self, &status, now_ns))
        return;
    if (self->state == STARTING) {
        start_listener(self, &status, now_ns);
    } else if (self->state == SIGNALLED && now_ns - self->held_ns > PATIENCE_NS) {
        withdraw_trigger(self);
        self->refusal = JVM_WOULD_MISREAD;
        self->state = HOPING;
    }
}

// The reply is a status line and any output, and ends when the JVM hangs up.
static void read_reply(struct jvm *self, int64_t now_ns)
{
    GByteArray *reply = self->reply;
    if (remote_receive(self->fd, reply, REPLY_LIMIT_BYTES) && reply->len < REPLY_LIMIT_BYTES)
        return;
    file_close(self->fd);
    self->fd = -1;
    if (reply->len && reply->data[0] != '0') {
        give_up(self, "the JVM refused Compiler.perfmap");
        return;
    }
    // We notice the answer late, and a JVM that is starting is slow. One slow answer must not make
    // an early map the last, so the rest is at most half of the time so far.
    int64_t age_ns = now_ns - self->opened_ns;
    int64_t took_ns = MAX(now_ns - self->asked_ns - 2 * CLIENT_TICK_NS, 0);
    bool is_warm = self->process->cpu_before_ns >= WARM_CPU_NS;
    int64_t interval_ns =
        CLAMP(is_warm ? 2 * age_ns : age_ns / 3, LEAST_INTERVAL_NS, MOST_INTERVAL_NS);
    self->next_ns = now_ns + MAX(interval_ns, MIN(REST_FACTOR * took_ns, age_ns / 2));
    self->state = RESTING;
}

static void jvm_tick(void *data, int64_t now_ns)
{
    struct jvm *self = data;
    if (self->state == ASKED)
        read_reply(self, now_ns);
    if (self->state == ASKED || self->state == OVER || now_ns < self->next_ns)
        return;
    self->next_ns = now_ns + MAX(LOOK_NS, (now_ns - self->opened_ns) / 10);
    advance(self, now_ns);
    if (self->state == ASKED) // the reply is timed
        session_hurry(self->session);
}

static void *jvm_open(const struct client_target *target)
{
    struct jvm *self = g_new(struct jvm, 1);
    *self = (struct jvm){
        .session = target->session,
        .writer = session_writer(target->session),
        .process = target->process,
        .temp_files = target->temp_files,
        .pid = target->process->row.pid,
        .trigger_line = -1,
        .fd = -1,
        .reply = g_byte_array_new(),
        .opened_ns = clock_now_ns(),
    };
    jvm_state_init(&self->target, target);
    return self;
}

static void await_reply(struct jvm *self, int64_t deadline_ns)
{
    while (self->state == ASKED && remote_wait(self->fd, deadline_ns))
        read_reply(self, clock_now_ns());
}

static void ask_last(struct jvm *self, int64_t deadline_ns)
{
    await_reply(self, deadline_ns);
    while ((self->state == SIGNALLED || self->state == RESTING) && clock_now_ns() < deadline_ns) {
        advance(self, clock_now_ns());
        if (self->obstacle != JVM_IN_SAFEPOINT &&
            (self->obstacle != JVM_CLEAR || self->state != SIGNALLED))
            break;
        clock_sleep(CLIENT_TICK_NS);
    }
    await_reply(self, deadline_ns);
}

static void jvm_close(void *data, int64_t end_ns G_GNUC_UNUSED, bool is_alive, int64_t deadline_ns)
{
    struct jvm *self = data;
    if (is_alive)
        ask_last(self, deadline_ns);
    const char *reason = reasons[self->state == HOPING ? self->refusal : self->obstacle];
    if (self->state != OVER && !self->has_asked && reason)
        give_up(self, reason);
    if (!proc_is_running(self->pid, self->pid))
        withdraw_trigger(self);
    file_close(self->trigger_line);
    file_close(self->fd);
    g_byte_array_unref(self->reply);
    g_free(self);
}

const struct client_class jvm_attach_client = {
    .without = &note_names_java_no_ask,
    .open = jvm_open,
    .tick = jvm_tick,
    .close = jvm_close,
};
