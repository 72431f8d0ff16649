#include "profiler/runtimes/clients/jvm_state.h"

#include "profiler/host/files.h"
#include "profiler/host/remote.h"
#include "profiler/runtimes/clients/thread_limit.h"
#include "profiler/runtimes/lookup.h"
#include "profiler/sources/cgroup.h"

#include <signal.h>

#define COUNTERS_LIMIT_BYTES (1 << 20)
// A JVM that cannot start its listener exits. The rest are for the program, which may be starting
// threads of its own.
#define SPARE_THREADS 8

// The first character of the counter sun.rt.jvmCapabilities is '1' if the JVM allows attach. The
// file is taken from its mappings, since one of the right name may be an earlier JVM's.
static enum jvm_obstacle read_capabilities(pid_t pid, const struct proc_status *status)
{
    g_autofree char *maps = host_read(NULL, "/proc/%d/maps", pid);
    if (!maps)
        return JVM_STARTING;
    g_autofree char *pattern = g_strdup_printf(" (/\\S*/hsperfdata_[^/\n]*/%d)\n", status->own_pid);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, maps, 0, &match))
        return JVM_STARTING;
    g_autofree char *path = g_match_info_fetch(match, 1);
    g_autofree char *counters = g_malloc(COUNTERS_LIMIT_BYTES);
    ssize_t size = remote_read_file(pid, path, counters, COUNTERS_LIMIT_BYTES);
    static const char name[] = "sun.rt.jvmCapabilities";
    const char *at = size > 0 ? memmem(counters, size, name, sizeof name) : NULL;
    for (at = at ? at + sizeof name : NULL; at && at < counters + size; at++)
        if (*at)
            return *at == '1' ? JVM_CLEAR : JVM_WOULD_MISREAD;
    return JVM_STARTING;
}

// For a JVM that shares no counters.
static enum jvm_obstacle read_flag(const struct client_target *target)
{
    uint64_t address = client_find_variable(target, "DisableAttachMechanism");
    uint8_t is_disabled;
    return address && remote_read_memory(target->process->row.pid, address, &is_disabled, 1) &&
                   !is_disabled
               ? JVM_CLEAR
               : JVM_WOULD_MISREAD;
}

// We cannot see whose handler catches SIGQUIT. A program that embeds a JVM may have put in its own,
// often to shut down. So the program must be one of HOME/bin, for HOME/lib/server/libjvm.so.
static bool has_own_launcher(const struct client_target *target)
{
    const struct space *space = target->process->space;
    const struct mapping *mapping;
    g_autofree char *launchers = NULL;
    for (size_t i = 0; !launchers && (mapping = space_mapping(space, i)); i++) {
        const char *lib = g_pattern_match_simple("*/libjvm.so*", mapping->path)
                              ? g_strrstr(mapping->path, "/lib/")
                              : NULL;
        if (lib)
            launchers = g_strdup_printf("%.*s/bin/*", (int)(lib - mapping->path), mapping->path);
    }
    for (size_t i = 0; launchers && (mapping = space_mapping(space, i)); i++)
        if (mapping->binary && g_pattern_match_simple(launchers, mapping->path))
            return true;
    return false;
}

void jvm_state_init(struct jvm_state *state, const struct client_target *target)
{
    *state = (struct jvm_state){
        .target = *target,
        .has_command = lookup_has_text(target->binary, "Compiler.perfmap"),
        .counter_address =
            client_find_variable(target, "_ZN20SafepointSynchronize18_safepoint_counterE"),
        .counter = UINT64_MAX,
    };
}

static bool is_stopped(const struct proc_stat *thread)
{
    return thread->state == 'T' || thread->state == 't';
}

// `controller` is "" for the freezer of cgroup v2, which a machine may have beside that of v1.
static bool is_frozen(pid_t pid, const char *controller)
{
    g_autofree char *name = cgroup_name("/proc", pid, controller), *path = NULL;
    return name && cgroup_freezer("/proc", pid, name, &path) && path && cgroup_is_frozen(path);
}

// The counter goes up by one as a safepoint begins, and by one as it ends.
static bool is_held_in_safepoint(struct jvm_state *state)
{
    uint64_t before = state->counter;
    return state->counter_address &&
           remote_read_memory(state->target.process->row.pid, state->counter_address,
                              &state->counter, sizeof state->counter) &&
           state->counter % 2 == 1 && (before == UINT64_MAX || state->counter - before <= 1);
}

// A JVM that cannot write the map says so on its stdout.
static bool can_write_map(pid_t pid, const struct proc_status *status)
{
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", status->own_pid);
    struct stat file;
    if (remote_stat(pid, path, &file))
        return S_ISREG(file.st_mode) && file.st_uid == status->file_uid && file.st_mode & S_IWUSR;
    return remote_stat(pid, "/tmp", &file) &&
           (status->file_uid == 0 || file.st_mode & (file.st_uid == status->file_uid ? S_IWUSR
                                                     : file.st_gid == status->gid    ? S_IWGRP
                                                                                     : S_IWOTH));
}

enum jvm_obstacle jvm_state_judge_request(struct jvm_state *state, const struct proc_status *status)
{
    pid_t pid = state->target.process->row.pid;
    struct proc_stat leader;
    if (!state->has_command)
        return JVM_TOO_OLD;
    if (!proc_stat(pid, pid, &leader) || leader.state == 'Z')
        return JVM_STARTING;
    if (is_stopped(&leader) || is_frozen(pid, "freezer") || is_frozen(pid, ""))
        return JVM_STOPPED;
    if (is_held_in_safepoint(state))
        return JVM_IN_SAFEPOINT;
    return can_write_map(pid, status) ? JVM_CLEAR : JVM_CANNOT_WRITE;
}

// The leader or the VM thread takes the signal, and passes it to the dispatcher.
static enum jvm_obstacle judge_threads(pid_t pid)
{
    bool has_started = false, has_dispatcher = false, has_listener = false;
    g_autoptr(GArray) tids = proc_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        struct proc_stat thread;
        if (!proc_stat(pid, g_array_index(tids, pid_t, i), &thread))
            continue;
        bool is_dispatcher = g_str_equal(thread.name, "Signal Dispatch");
        if (is_stopped(&thread) && (is_dispatcher || g_str_equal(thread.name, "VM Thread")))
            return JVM_STOPPED;
        // This one starts after the JVM has set up its signals and its attach mechanism.
        has_started |= g_str_equal(thread.name, "Service Thread");
        has_listener |= g_str_equal(thread.name, "Attach Listener");
        has_dispatcher |= is_dispatcher;
    }
    // With a listener and no socket, something has deleted the socket.
    return !has_started                      ? JVM_STARTING
           : has_dispatcher && !has_listener ? JVM_CLEAR
                                             : JVM_WOULD_MISREAD;
}

enum jvm_obstacle jvm_state_judge_signal(const struct jvm_state *state,
                                         const struct proc_status *status)
{
    pid_t pid = state->target.process->row.pid;
    enum jvm_obstacle obstacle = judge_threads(pid);
    if (obstacle != JVM_CLEAR)
        return obstacle;
    // A trigger file in its working folder would be judged in place of ours.
    g_autofree char *trigger = g_strdup_printf(".attach_pid%d", status->own_pid);
    if (!(status->caught >> (SIGQUIT - 1) & 1) || !has_own_launcher(&state->target) ||
        remote_stat(pid, trigger, &(struct stat){0}))
        return JVM_WOULD_MISREAD;
    if (thread_limit_is_within(pid, SPARE_THREADS))
        return JVM_NO_ROOM;
    obstacle = read_capabilities(pid, status);
    return obstacle == JVM_STARTING ? read_flag(&state->target) : obstacle;
}
