#include "profiler/sources/waits/report.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <sys/stat.h>

#define PIDFS_MAGIC 0x50494446

static void add_chain(struct wait_report *report, uint64_t context, const uint8_t *frames,
                      size_t count)
{
    if (count == 0)
        return;
    size_t *length = &report->capture.chain_length;
    report->capture.chain = report->chain;
    report->chain[(*length)++] = context;
    memcpy(report->chain + *length, frames, count * sizeof(uint64_t));
    *length += count;
}

static void read_registers(const struct place *place, struct capture *capture)
{
    for (size_t i = 0; i < arch.perf_count; i++) {
        capture->registers.value[arch.perf_order[i]] = place->registers[i];
        capture->registers.known |= REGISTER_BIT(arch.perf_order[i]);
    }
    capture->ip = capture->registers.value[arch.pc];
    // A thread that the kernel has made for the process, as for io_uring, has no user mode.
    capture->in_kernel = capture->ip == 0;
    if (capture->in_kernel)
        capture->registers.known = 0;
}

bool report_read(struct wait_report *report, const uint8_t *bytes, size_t size)
{
    const size_t word = sizeof(uint64_t);
    if (size < sizeof report->message)
        return false;
    memcpy(&report->message, bytes, sizeof report->message);
    const struct place *place = &report->message.place;
    report->has_place = place->is_known;
    report->syscall = syscall_describe(place->is_known ? place->syscall : -1);
    if (report->message.lock_kind >= LOCK_KIND_COUNT)
        return false;
    if (!report->has_place)
        return true;

    size_t user_at = sizeof report->message + place->kernel_frames * word;
    size_t name_at = user_at + place->user_frames * word;
    size_t python_at = name_at + (place->name_bytes + word - 1) / word * word;
    size_t stack_at = python_at + place->python_bytes;
    if (place->kernel_frames > PLACE_KERNEL_FRAMES || place->user_frames > PLACE_USER_FRAMES ||
        stack_at + place->stack_bytes > size)
        return false;
    report->name = (const char *)bytes + name_at;
    report->capture =
        (struct capture){.tid = (pid_t)report->message.head.ids.tid,
                         .time_ns = (int64_t)report->message.head.time_ns,
                         .stack = place->stack_bytes ? bytes + stack_at : NULL,
                         .stack_bytes = place->stack_bytes,
                         .interpreted = place->python_bytes ? bytes + python_at : NULL,
                         .interpreted_bytes = place->python_bytes};
    read_registers(place, &report->capture);
    size_t own = MIN(place->own_frames, place->kernel_frames);
    add_chain(report, PERF_CONTEXT_KERNEL, bytes + sizeof report->message + own * word,
              place->kernel_frames - own);
    add_chain(report, PERF_CONTEXT_USER, bytes + user_at, place->user_frames);
    return true;
}

static uint32_t argument(const struct wait_report *report, int index)
{
    return (uint32_t)report->capture.registers.value[arch.syscall_arguments[index]];
}

int64_t report_descriptor(const struct wait_report *report)
{
    if (!report->has_place)
        return NONE;
    int descriptor = report->syscall.subject == SUBJECT_EPOLL ? (int)argument(report, 0)
                                                              : report->message.place.descriptor;
    return descriptor >= 0 ? descriptor : NONE;
}

static void spell_path(const struct wait_report *report, GString *name)
{
    const struct place *place = &report->message.place;
    for (size_t at = 0, length; at < place->name_bytes; at += length + 1) {
        length = strnlen(report->name + at, place->name_bytes - at);
        g_string_prepend_len(name, report->name + at, (gssize)length);
        g_string_prepend_c(name, '/');
    }
    if (place->file.name_is_cut)
        g_string_prepend(name, "...");
}

static void spell_address(const struct wait_report *report, GString *name)
{
    const struct place *place = &report->message.place;
    int family = place->file.family;
    if (family == AF_UNIX && place->name_bytes > 0) {
        bool is_abstract = report->name[0] == '\0';
        g_string_append(name, is_abstract ? "@" : "");
        g_string_append_len(
            name, report->name + is_abstract,
            (gssize)strnlen(report->name + is_abstract, place->name_bytes - is_abstract));
        return;
    }
    struct in6_addr address;
    memcpy(&address, place->file.address, sizeof address);
    bool is_mapped = family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
    char text[INET6_ADDRSTRLEN];
    if (inet_ntop(is_mapped ? AF_INET : family, address.s6_addr + (is_mapped ? 12 : 0), text,
                  sizeof text))
        g_string_printf(name, family == AF_INET6 && !is_mapped ? "[%s]:%u" : "%s:%u", text,
                        place->file.port);
}

// A file of no file system is named for its kind: "[timerfd]", "[eventfd]", "inotify".
static enum resource_kind describe_anonymous(const struct wait_report *report, GString *name)
{
    g_string_append_len(name, report->name,
                        (gssize)strnlen(report->name, report->message.place.name_bytes));
    enum resource_kind kind = g_str_equal(name->str, "[timerfd]") ? RESOURCE_TIMER
                              : g_str_equal(name->str, "[pidfd]") ? RESOURCE_CHILD
                                                                  : RESOURCE_OTHER;
    if (kind != RESOURCE_OTHER)
        g_string_truncate(name, 0);
    return kind;
}

static enum resource_kind describe_file(const struct wait_report *report, GString *name)
{
    const struct file_facts *file = &report->message.place.file;
    if (S_ISSOCK(file->mode)) {
        spell_address(report, name);
        bool has_peers =
            file->family == AF_UNIX || file->family == AF_INET || file->family == AF_INET6;
        return !has_peers          ? RESOURCE_OTHER
               : file->listens     ? RESOURCE_LISTENER
               : file->is_accepted ? RESOURCE_CLIENT
                                   : RESOURCE_PEER;
    }
    if (file->magic == ANON_INODE_FS_MAGIC)
        return describe_anonymous(report, name);
    if (file->magic == PIPEFS_MAGIC || file->magic == PIDFS_MAGIC)
        return file->magic == PIPEFS_MAGIC ? RESOURCE_PIPE : RESOURCE_CHILD;
    spell_path(report, name);
    return S_ISFIFO(file->mode)                                     ? RESOURCE_PIPE
           : S_ISCHR(file->mode) || file->magic == PROC_SUPER_MAGIC ? RESOURCE_OTHER
                                                                    : RESOURCE_DISK;
}

static bool locks_a_file(const struct wait_report *report)
{
    uint32_t command = argument(report, 1);
    return report->syscall.subject == SUBJECT_FILE_LOCK ||
           (report->syscall.subject == SUBJECT_CONTROL &&
            (command == F_SETLKW || command == F_OFD_SETLKW));
}

static bool only_passes_time(const struct wait_report *report)
{
    enum syscall_subject subject = report->syscall.subject;
    return subject == SUBJECT_TIME || (subject == SUBJECT_POLL && argument(report, 1) == 0) ||
           (subject == SUBJECT_SELECT && argument(report, 0) == 0);
}

bool report_resource(const struct wait_report *report, enum resource_kind *kind, GString *name)
{
    const struct place *place = &report->message.place;
    g_string_truncate(name, 0);
    if (report->message.lock_kind != LOCK_KIND_NONE) {
        *kind = RESOURCE_KERNEL_LOCK;
        g_string_append(name, lock_kind_name(report->message.lock_kind));
        return true;
    }
    if (!report->has_place)
        return false;
    bool has_file = place->file.magic != 0;
    if (has_file)
        *kind = describe_file(report, name);
    // Any call may fault on its buffer, and wait for a disk that is not its file's.
    if (place->waits_for_io && (!has_file || *kind != RESOURCE_DISK)) {
        g_string_truncate(name, 0);
        *kind = RESOURCE_DISK;
    } else if (locks_a_file(report)) {
        *kind = RESOURCE_FILE_LOCK;
    } else if (only_passes_time(report)) {
        *kind = RESOURCE_TIMER;
    } else if (report->syscall.subject == SUBJECT_CHILD) {
        *kind = RESOURCE_CHILD;
    } else {
        return has_file;
    }
    return true;
}

const char *lock_kind_name(enum lock_kind kind)
{
    static const char *const names[LOCK_KIND_COUNT] = {
        [LOCK_KIND_MMAP] = "mmap_lock",     [LOCK_KIND_INODE] = "i_rwsem",
        [LOCK_KIND_MUTEX] = "mutex",        [LOCK_KIND_RWSEM] = "rwsem",
        [LOCK_KIND_RT_MUTEX] = "rt_mutex",  [LOCK_KIND_PERCPU] = "percpu_rwsem",
        [LOCK_KIND_SEMAPHORE] = "semaphore"};
    return names[kind];
}

void report_set_rules(struct wait_options *options)
{
    for (int number = 0; number < SYSCALL_LIMIT; number++) {
        enum syscall_subject subject = syscall_describe(number).subject;
        bool is_first =
            subject == SUBJECT_FILE || subject == SUBJECT_FILE_LOCK || subject == SUBJECT_CONTROL;
        options->descriptor_rules[number] = is_first                  ? DESCRIPTOR_FIRST
                                            : subject == SUBJECT_POLL ? DESCRIPTOR_POLLED
                                                                      : DESCRIPTOR_NONE;
    }
}
