// Asks a JVM for its perf map, as `jcmd PID Compiler.perfmap` does.
//
// The JVM opens its attach socket when it gets SIGQUIT and finds a trigger file. In any other case
// that signal kills it, or has it print every thread's stack into its own output. So the signal is
// sent at most once, and only when everything says that it will be understood.
//
// The map is a snapshot, and a JVM that exits cannot be asked at the end, so the request is
// repeated, ever more rarely.
#include "profiler/events/clock.h"
#include "profiler/proc.h"
#include "profiler/runtimes/clients/client.h"
#include "profiler/runtimes/clients/litter.h"
#include "profiler/runtimes/remote.h"
#include "profiler/stacks/elf/elf_file.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define LOOK_NS (50 * NS_PER_MS)
#define LEAST_INTERVAL_NS (250 * NS_PER_MS)
#define MOST_INTERVAL_NS (60 * NS_PER_S)
#define REST_FACTOR 50 // the JVM rests this many times as long as it took to answer
#define REPLY_LIMIT_BYTES 4096
#define COUNTERS_LIMIT_BYTES (1 << 20)

// HOPING: it must not be signalled, but may open its socket by itself, as under -Xrs.
enum state { STARTING, HOPING, SIGNALLED, RESTING, ASKED, OVER };
enum verdict { NOT_YET, SAFE, UNSAFE };

struct jvm {
    struct writer *writer;
    struct live_process *process;
    GPtrArray *litter;
    pid_t pid;
    enum state state;
    int folder_fd; // its /tmp, while the trigger file is there
    char trigger[32];
    int fd;
    GByteArray *reply;
    bool has_asked;
    int64_t opened_ns, asked_ns, next_ns;
};

static void give_up(struct jvm *self, const char *why)
{
    writer_note(self->writer, NOTE_LIMIT, self->process->row.id, NONE,
                "Java methods may have no names: %s.", why);
    self->state = OVER;
}

static bool has_thread(pid_t pid, const char *name)
{
    g_autoptr(GArray) tids = proc_threads(pid);
    struct proc_stat thread;
    for (guint i = 0; i < tids->len; i++)
        if (proc_stat(pid, g_array_index(tids, pid_t, i), &thread) &&
            g_str_equal(thread.name, name))
            return true;
    return false;
}

// The first character of the counter sun.rt.jvmCapabilities is '1' if the JVM allows attach. The
// file is taken from its mappings, since one of the right name may be an earlier JVM's.
static enum verdict read_capabilities(pid_t pid)
{
    g_autofree char *maps_path = g_strdup_printf("/proc/%d/maps", pid), *maps = NULL;
    struct proc_status status;
    if (!proc_status(pid, &status) || !g_file_get_contents(maps_path, &maps, NULL, NULL))
        return NOT_YET;
    g_autofree char *pattern = g_strdup_printf(" (/\\S*/hsperfdata_[^/\n]*/%d)\n", status.own_pid);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, maps, 0, &match))
        return NOT_YET;
    g_autofree char *path = g_match_info_fetch(match, 1);
    g_autofree char *counters = g_malloc(COUNTERS_LIMIT_BYTES);
    int fd = file_reopen(remote_locate(pid, path));
    ssize_t size = fd < 0 ? 0 : read(fd, counters, COUNTERS_LIMIT_BYTES);
    file_close(fd);
    static const char name[] = "sun.rt.jvmCapabilities";
    const char *at = size > 0 ? memmem(counters, size, name, sizeof name) : NULL;
    for (at = at ? at + sizeof name : NULL; at && at < counters + size; at++)
        if (*at)
            return *at == '1' ? SAFE : UNSAFE;
    return NOT_YET;
}

static const struct mapping *find_mapping(const struct jvm *self, const char *pattern)
{
    const struct mapping *mapping;
    for (size_t i = 0; (mapping = space_mapping(self->process->space, i)); i++)
        if (mapping->binary && g_pattern_match_simple(pattern, mapping->path))
            return mapping;
    return NULL;
}

// For a JVM that shares no counters.
static enum verdict read_flag(const struct jvm *self, const struct mapping *library)
{
    g_autoptr(GArray) flags = binary_find_symbols(library->binary, "DisableAttachMechanism");
    uint8_t is_disabled;
    if (flags->len != 1 ||
        !remote_read_memory(self->pid,
                            g_array_index(flags, struct binary_symbol, 0).address + library->bias,
                            &is_disabled, 1))
        return UNSAFE;
    return is_disabled ? UNSAFE : SAFE;
}

// We cannot see whose handler catches SIGQUIT. A program that embeds a JVM may have put in its own,
// often to shut down. So the program must be one of HOME/bin, for HOME/lib/server/libjvm.so.
static bool has_own_launcher(const struct jvm *self, const struct mapping *library)
{
    const char *lib = g_strrstr(library->path, "/lib/");
    g_autofree char *launchers =
        lib ? g_strdup_printf("%.*s/bin/*", (int)(lib - library->path), library->path) : NULL;
    return launchers && find_mapping(self, launchers);
}

static enum verdict judge_signal(const struct jvm *self, const struct proc_status *status)
{
    // The service thread starts after the JVM has set up its signals and its attach mechanism.
    if (!has_thread(self->pid, "Service Thread"))
        return NOT_YET;
    // With a listener and no socket, something has deleted the socket.
    if (!(status->caught >> (SIGQUIT - 1) & 1) || !has_thread(self->pid, "Signal Dispatch") ||
        has_thread(self->pid, "Attach Listener"))
        return UNSAFE;
    const struct mapping *library = find_mapping(self, "*/libjvm.so*");
    if (!library || !has_own_launcher(self, library))
        return UNSAFE;
    enum verdict verdict = read_capabilities(self->pid);
    return verdict == NOT_YET ? read_flag(self, library) : verdict;
}

static void remove_trigger(struct jvm *self)
{
    if (self->folder_fd >= 0)
        unlinkat(self->folder_fd, self->trigger, 0);
    file_close(self->folder_fd);
    self->folder_fd = -1;
}

// The JVM heeds the file only if its own user owns it.
static bool place_trigger(struct jvm *self, const struct proc_status *status)
{
    g_snprintf(self->trigger, sizeof self->trigger, ".attach_pid%d", status->own_pid);
    int folder_fd = remote_locate(self->pid, "/tmp");
    int fd = folder_fd < 0
                 ? -1
                 : openat(folder_fd, self->trigger, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        file_close(folder_fd);
        return false;
    }
    self->folder_fd = folder_fd;
    bool is_owned = status->uid == geteuid() || fchown(fd, status->uid, status->gid) == 0;
    close(fd);
    return is_owned;
}

static bool ask(struct jvm *self, int64_t now_ns)
{
    // The protocol's version, the command, and always three arguments.
    static const char message[] = "1\0jcmd\0Compiler.perfmap\0\0";
    struct proc_status status;
    if (!proc_status(self->pid, &status))
        return false;
    g_autofree char *path = g_strdup_printf("/tmp/.java_pid%d", status.own_pid);
    self->fd = remote_connect(self->pid, path);
    if (self->fd < 0)
        return false;
    if (!self->has_asked) {
        litter_expect_new_map(self->litter, self->pid);
        writer_note(self->writer, NOTE_REQUEST, self->process->row.id, now_ns,
                    "Asked the JVM for its perf map, over its attach socket.");
    }
    remove_trigger(self);
    remote_send(self->fd, message, sizeof message);
    g_byte_array_set_size(self->reply, 0);
    self->has_asked = true;
    self->asked_ns = now_ns;
    self->state = ASKED;
    return true;
}

static void start_listener(struct jvm *self, int64_t now_ns)
{
    struct proc_status status;
    enum verdict verdict = proc_status(self->pid, &status) ? judge_signal(self, &status) : NOT_YET;
    if (verdict == NOT_YET)
        return;
    if (verdict == SAFE && place_trigger(self, &status) && kill(self->pid, SIGQUIT) == 0) {
        writer_note(self->writer, NOTE_REQUEST, self->process->row.id, now_ns,
                    "Asked the JVM to open its attach socket, with SIGQUIT as jcmd does.");
        self->state = SIGNALLED;
        self->next_ns = now_ns;
        return;
    }
    remove_trigger(self);
    self->state = HOPING;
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
        give_up(self, "the JVM refused Compiler.perfmap, which needs JDK 16 or later");
        return;
    }
    // We notice the answer late, and a JVM that is starting is slow. One slow answer must not make
    // an early map the last, so the rest is at most half of the time so far.
    int64_t age_ns = now_ns - self->opened_ns;
    int64_t took_ns = MAX(now_ns - self->asked_ns - 2 * CLIENT_TICK_NS, 0);
    int64_t interval_ns = CLAMP(age_ns / 3, LEAST_INTERVAL_NS, MOST_INTERVAL_NS);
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
    if (!ask(self, now_ns) && self->state == STARTING)
        start_listener(self, now_ns);
}

static void *jvm_open(struct session *session, struct live_process *process, GPtrArray *litter)
{
    struct jvm *self = g_new(struct jvm, 1);
    *self = (struct jvm){
        .writer = session_writer(session),
        .process = process,
        .litter = litter,
        .pid = process->row.pid,
        .folder_fd = -1,
        .fd = -1,
        .reply = g_byte_array_new(),
        .opened_ns = clock_now_ns(),
    };
    return self;
}

static void await_reply(struct jvm *self, int64_t deadline_ns)
{
    while (self->state == ASKED && remote_wait(self->fd, deadline_ns))
        read_reply(self, clock_now_ns());
}

static void jvm_close(void *data, int64_t end_ns G_GNUC_UNUSED, bool is_alive, int64_t deadline_ns)
{
    struct jvm *self = data;
    if (is_alive) {
        await_reply(self, deadline_ns);
        while (self->state == SIGNALLED && !ask(self, clock_now_ns()) &&
               clock_now_ns() < deadline_ns)
            g_usleep(CLIENT_TICK_NS / NS_PER_US);
        if (self->state == RESTING && clock_now_ns() < deadline_ns)
            ask(self, clock_now_ns());
        await_reply(self, deadline_ns);
    }
    if (self->state == HOPING)
        give_up(self, "the JVM cannot safely be asked for them, as with "
                      "-XX:+DisableAttachMechanism, or inside another program that lacks "
                      "-XX:+StartAttachListener");
    // A stopped JVM has yet to take the signal, and without the file would print its stacks.
    if (self->state != SIGNALLED || !proc_is_running(self->pid, self->pid))
        remove_trigger(self);
    file_close(self->folder_fd);
    file_close(self->fd);
    g_byte_array_unref(self->reply);
    g_free(self);
}

const struct client_class jvm_attach_client = {
    .without = "Java methods have no names, since --no-ask forbids asking for them. To name them, "
               "run `jcmd PID Compiler.perfmap` while recording.",
    .open = jvm_open,
    .tick = jvm_tick,
    .close = jvm_close,
};
