// The perf engine has only frames to go by. It has no paths or addresses, says "socket" for any
// socket and "rwsem" for mmap_lock, and tells an accepted socket from another by habit alone.
// Without root there are no kernel frames either, so what a read or a write was on is unknown.
#include "analyzers/timeline/waited_on.h"

#include "analyzers/ranges.h"
#include "analyzers/tally.h"

// What a system call says of a sleep in it. So do the C library's wrappers, which are named alike,
// and a few of the kernel's functions, which lie nearer the leaf and say more.
static const struct meaning {
    struct waited_on on;
    const char *functions;
} meanings[] = {
    {{.name = "poll", .way = WAY_EPOLL}, "epoll_wait epoll_pwait epoll_pwait2 io_uring_enter"},
    {{.name = "poll", .way = WAY_POLL}, "poll ppoll select pselect pselect6"},
    {{.name = "futex", .way = WAY_FUTEX},
     "futex futex_wait futex_waitv futex_abstimed_wait_common futex_abstimed_wait_common64 "
     "pthread_cond_wait pthread_cond_timedwait pthread_cond_timedwait64 pthread_cond_clockwait "
     "sem_wait sem_timedwait new_sem_wait_slow64"},
    {{.name = "semaphore", .way = WAY_FUTEX}, "semop semtimedop"},
    {{.way = WAY_INPUT}, "read readv eventfd_read msgrcv mq_timedreceive"},
    {{.way = WAY_ERRAND}, "write writev sendfile msgsnd mq_timedsend"},
    {{RESOURCE_PEER, "socket", .way = WAY_INPUT},
     "recv recvfrom recvmsg recvmmsg tcp_recvmsg unix_stream_read_generic"},
    {{RESOURCE_PEER, "socket", .way = WAY_ERRAND},
     "connect send sendto sendmsg sendmmsg tcp_sendmsg unix_stream_sendmsg"},
    {{RESOURCE_LISTENER, "socket", .way = WAY_ACCEPT}, "accept accept4"},
    {{RESOURCE_PIPE, "pipe", .way = WAY_INPUT}, "pipe_read anon_pipe_read"},
    {{RESOURCE_PIPE, "pipe", .way = WAY_ERRAND}, "pipe_write anon_pipe_write"},
    {{RESOURCE_DISK, "disk", .way = WAY_ERRAND},
     "fsync fdatasync sync syncfs sync_file_range msync pread pread64 pwrite pwrite64 io_schedule "
     "io_schedule_timeout jbd2_log_wait_commit"},
    {{RESOURCE_FILE_LOCK, "file lock", .way = WAY_ERRAND}, "flock lockf fcntl_setlk"},
    {{RESOURCE_KERNEL_LOCK, "rwsem", .way = WAY_ERRAND},
     "rwsem_down_read_slowpath rwsem_down_write_slowpath"},
    {{RESOURCE_TIMER, "timer", .way = WAY_TIMER},
     "nanosleep clock_nanosleep do_nanosleep usleep timerfd_read timerfd_read_iter"},
    {{RESOURCE_CHILD, "child", .way = WAY_EVENT}, "wait4 waitid waitpid vfork wait_for_vfork_done"},
    {{.name = "signal", .way = WAY_EVENT},
     "pause sigsuspend rt_sigsuspend sigtimedwait rt_sigtimedwait"},
};

static GHashTable *index_meanings(void)
{
    GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        g_autofree char **functions = g_strsplit(meanings[i].functions, " ", -1);
        for (char **function = functions; *function; function++)
            g_hash_table_insert(table, *function, (void *)&meanings[i].on);
    }
    return table;
}

// NULL if it says nothing.
static const struct waited_on *meaning_of(const char *function)
{
    static GHashTable *table;
    if (g_once_init_enter(&table))
        g_once_init_leave(&table, index_meanings());
    static const char *const prefixes[] = {"GI_", "libc_", "x64_sys_", "arm64_sys_", "do_sys_"};
    function += strspn(function, "_");
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(function, prefixes[i]))
            function += strlen(prefixes[i]);
        function += strspn(function, "_");
    }
    return g_hash_table_lookup(table, function);
}

struct waited_on waited_on_by_stack(const struct recording *recording, uint32_t stack_id)
{
    for (uint32_t id = stack_id; id; id = recording->stacks[id].parent_id) {
        const struct frame *frame = &recording->frames[recording->stacks[id].frame_id];
        for (uint32_t i = 0; i < frame->name_count; i++) {
            uint32_t symbol_id = recording->frame_names[frame->first_name + i].symbol_id;
            const struct waited_on *on = meaning_of(recording->symbols[symbol_id].name);
            // A static program has the wrapper as its own leaf.
            if (symbol_is_own(recording, symbol_id))
                return on && id == stack_in_user_space(recording, stack_id) ? *on
                                                                            : (struct waited_on){0};
            if (on)
                return *on;
        }
    }
    return (struct waited_on){0};
}

// `call` is what the system call alone says.
static struct waited_on on_resource(const struct resource *resource, struct waited_on call)
{
    const char *name = resource->name;
    bool receives = call.way == WAY_INPUT || call.way == WAY_POLL;
    switch (resource->kind) {
    case RESOURCE_DISK:
        return (struct waited_on){resource->kind, "disk", name, WAY_ERRAND};
    case RESOURCE_FILE_LOCK:
        return (struct waited_on){resource->kind, "file lock", name, WAY_ERRAND};
    case RESOURCE_KERNEL_LOCK:
        return (struct waited_on){resource->kind, name, .way = WAY_ERRAND};
    case RESOURCE_PIPE:
        return (struct waited_on){resource->kind, "pipe", name, receives ? call.way : WAY_ERRAND};
    case RESOURCE_CLIENT:
        return (struct waited_on){resource->kind, "client",
                                  .way = receives ? WAY_CLIENT : WAY_ERRAND};
    case RESOURCE_PEER: // one of a pair has no address, and serves as a pipe does
        return (struct waited_on){resource->kind, name ? name : "socket",
                                  .way = receives && !name ? call.way : WAY_ERRAND};
    case RESOURCE_LISTENER:
        return (struct waited_on){resource->kind, name ? name : "socket",
                                  .way = call.way == WAY_ERRAND ? WAY_ERRAND : WAY_ACCEPT};
    case RESOURCE_TIMER:
        return (struct waited_on){resource->kind, "timer", .way = WAY_TIMER};
    case RESOURCE_CHILD:
        return (struct waited_on){resource->kind, "child", .way = WAY_EVENT};
    default:
        call.name = name ? name : call.name;
        return call;
    }
}

struct waited_on waited_on_by_row(const struct recording *recording, const struct long_wait *wait)
{
    const struct waited_on *call = wait->syscall ? meaning_of(wait->syscall) : NULL;
    struct waited_on on = call ? *call : (struct waited_on){0};
    if (wait->resource_id)
        on = on_resource(&recording->resources[wait->resource_id], on);
    if (wait->state == OFF_CPU_UNINTERRUPTIBLE)
        on.way = WAY_ERRAND;
    return on;
}

bool wait_ended_by_child(const struct recording *recording, const struct long_wait *wait)
{
    uint32_t own = recording->threads[wait->thread_id].process_id;
    uint32_t id = recording->threads[wait->by_thread_id].process_id;
    // Each exec is a step too. The limit is for a damaged file.
    for (int steps = 0; id && steps < 16; steps++)
        if ((id = recording->processes[id].parent_id) == own)
            return true;
    return false;
}

// The row of a wait for a kernel lock that a sleep is a part of, or NULL. It began among the last
// few, and a segment does not name its thread, so that of its own stack is preferred.
static const struct lock_wait *lock_wait_around(const struct recording *recording,
                                                const struct segment *sleep)
{
    size_t end = TIMES_SEEK(recording->lock_waits, recording->lock_wait_count, sleep->start_ns + 1);
    const struct lock_wait *found = NULL;
    for (size_t i = end; i-- > 0 && end - i <= 64;) {
        const struct lock_wait *wait = &recording->lock_waits[i];
        if (wait->resource_id && wait->end_ns >= sleep->end_ns &&
            (!found || wait->stack_id == sleep->stack_id))
            found = wait;
    }
    return found;
}

struct waited_on waited_on(const struct recording *recording, const struct segment *segment)
{
    const struct long_wait *wait = segment_wait(recording, segment);
    struct waited_on on = wait ? waited_on_by_row(recording, wait) : (struct waited_on){0};
    if (!on.name) {
        enum way way = on.way;
        on = waited_on_by_stack(recording, segment->stack_id);
        on.way = way ? way : on.way;
    }
    if (segment->lock)
        return (struct waited_on){.name = "lock", .way = WAY_ERRAND};
    if (segment->kinds & KIND_BIT(KIND_LOCK) && !(wait && wait->resource_id)) {
        const struct lock_wait *lock = lock_wait_around(recording, segment);
        if (lock)
            return on_resource(&recording->resources[lock->resource_id], on);
    }
    bool polls = on.way == WAY_EPOLL || on.way == WAY_POLL;
    if (!wait || wait->resource_id || segment->kind != KIND_BLOCKED)
        return on;
    // A poll may watch anything, so what ended it says more.
    if (wait->ended_by == ENDED_BY_TIMER && (polls || on.way == WAY_FUTEX))
        return (struct waited_on){RESOURCE_TIMER, "timer", .way = on.way};
    if (polls && wait->by_thread_id && wait_ended_by_child(recording, wait))
        return (struct waited_on){RESOURCE_CHILD, "child", .way = on.way};
    if (polls && wait->by_thread_id && recording->threads[wait->by_thread_id].name)
        on.name = recording->threads[wait->by_thread_id].name;
    return on;
}
