#include "profiler/events/tracefs.h"

#include "profiler/events/closer.h"
#include "profiler/events/janitor.h"
#include "profiler/host/file_open.h"
#include "profiler/host/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

// A group is named for its recorder: this, its pid namespace's inode, '_' and its pid. Recorders in
// different containers share the kernel's one list of uprobes.
#define GROUP_PREFIX "stallscope_"

struct tracefs {
    int root;
    uint64_t pid_namespace;
    GPtrArray *events; // the names of our uprobes
    int janitor;       // -1 until there are some
    int claim;         // likewise; it has the lock of our group
    bool left_some;    // which were still in use
};

static int open_mounted(const char *path)
{
    int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs status;
    if (root >= 0 && (fstatfs(root, &status) != 0 || status.f_type != TRACEFS_MAGIC)) {
        close(root);
        return -1;
    }
    return root;
}

// A mount that is attached nowhere, so that no one else sees it and none is left behind.
static int open_detached(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    int root = -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    int cause = errno;
    close(context);
    errno = cause;
    return root;
}

static bool fail_with(int cause, const char *what, const char *subject, GError **error)
{
    if (cause == EPERM || cause == EACCES)
        return stall_fail(error, STALL_ERROR_PERMISSION, "cannot %s %s: that needs root", what,
                          subject);
    return stall_fail(error, STALL_ERROR_UNSUPPORTED, "cannot %s %s: %s", what, subject,
                      g_strerror(cause));
}

static char *read_text(const struct tracefs *tracefs, const char *path)
{
    GString *text = HOST_TEXT(file_read_whole(tracefs->root, path), "tracefs %s", path);
    return text ? g_string_free(text, false) : NULL;
}

// Returns 0 or an errno.
static int write_command(const struct tracefs *tracefs, const char *line)
{
    // O_TRUNC would delete everybody's uprobes.
    int fd = openat(tracefs->root, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int cause = write(fd, line, strlen(line)) < 0 ? errno : 0;
    close(fd);
    return cause;
}

static int remove_event(const struct tracefs *tracefs, const char *event)
{
    g_autofree char *line = g_strdup_printf("-:%s\n", event);
    return write_command(tracefs, line);
}

// A living recorder locks its group's byte of uprobe_events, which is one file in all containers.
// That the kernel keeps an event in use is not enough: a new one is not in use yet.
static struct flock group_lock(short type, uint64_t pid_namespace, uint64_t pid)
{
    enum { PID_BITS = 22 };
    return (struct flock){.l_type = type,
                          .l_start = (off_t)((uint64_t)(uint32_t)pid_namespace << PID_BITS | pid),
                          .l_len = 1};
}

static int claim_group(const struct tracefs *tracefs)
{
    int fd = openat(tracefs->root, "uprobe_events", O_RDONLY | O_CLOEXEC);
    struct flock lock = group_lock(F_RDLCK, tracefs->pid_namespace, (uint64_t)getpid());
    fcntl(fd, F_OFD_SETLK, &lock);
    return fd;
}

static bool recorder_is_gone(const struct tracefs *tracefs, const char *group_suffix)
{
    char *end;
    uint64_t pid_namespace = g_ascii_strtoull(group_suffix, &end, 10);
    if (*end != '_')
        return false;
    struct flock lock = group_lock(F_WRLCK, pid_namespace, g_ascii_strtoull(end + 1, NULL, 10));
    int fd = openat(tracefs->root, "uprobe_events", O_RDONLY | O_CLOEXEC);
    bool is_gone = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
    close(fd);
    return is_gone;
}

// For recorders that were killed together with their janitors.
static void sweep(const struct tracefs *tracefs)
{
    g_autofree char *text = read_text(tracefs, "uprobe_events");
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        if (!g_str_has_prefix(*line, "p:" GROUP_PREFIX))
            continue;
        char *event = *line + strlen("p:");
        event[strcspn(event, " ")] = '\0';
        if (recorder_is_gone(tracefs, event + strlen(GROUP_PREFIX)))
            remove_event(tracefs, event);
    }
}

static int open_root(void)
{
    int root = open_mounted("/sys/kernel/tracing");
    return root >= 0 ? root : open_detached();
}

struct tracefs *tracefs_open(GError **error)
{
    int root = HOST_HANDLE(open_root(), "open tracefs");
    if (root < 0) {
        fail_with(errno, "open", "tracefs", error);
        return NULL;
    }
    struct stat status;
    struct tracefs *tracefs = g_new(struct tracefs, 1);
    *tracefs = (struct tracefs){
        .root = root,
        .janitor = -1,
        .claim = -1,
        .pid_namespace = host_stat("/proc/self/ns/pid", &status) ? status.st_ino : 0,
        .events = g_ptr_array_new_with_free_func(g_free),
    };
    HOST_DO(sweep(tracefs));
    return tracefs;
}

void tracefs_free(struct tracefs *tracefs)
{
    if (!tracefs)
        return;
    while (tracefs->events->len)
        tracefs_remove_uprobes(tracefs, tracefs->events->pdata[tracefs->events->len - 1]);
    g_ptr_array_unref(tracefs->events);
    if (tracefs->left_some)
        close(tracefs->janitor); // as if we had died
    else
        janitor_dismiss(tracefs->janitor);
    close(tracefs->claim);
    close(tracefs->root);
    g_free(tracefs);
}

static char *read_event_file(const struct tracefs *tracefs, const char *event, const char *file,
                             GError **error)
{
    g_autofree char *path = g_strdup_printf("events/%s/%s", event, file);
    char *text = read_text(tracefs, path);
    if (!text)
        fail_with(errno, "use the tracepoint", event, error);
    return text;
}

bool tracefs_event_id(struct tracefs *tracefs, const char *event, uint64_t *id, GError **error)
{
    g_autofree char *text = read_event_file(tracefs, event, "id", error);
    if (!text)
        return false;
    *id = g_ascii_strtoull(text, NULL, 10);
    return true;
}

bool tracefs_event_field(struct tracefs *tracefs, const char *event, const char *name,
                         struct tracefs_field *field, GError **error)
{
    g_autofree char *format = read_event_file(tracefs, event, "format", error);
    if (!format)
        return false;
    // A line reads: "field:char comm[16];  offset:8;  size:16;  signed:0;"
    g_autofree char *pattern = g_strdup_printf(
        "field:[^;]*\\b\\Q%s\\E(?:\\[[^;]*\\])?;\\s*offset:(\\d+);\\s*size:(\\d+);", name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, format, 0, &match))
        return stall_fail(error, STALL_ERROR_UNSUPPORTED, "the tracepoint %s has no field %s",
                          event, name);
    g_autofree char *offset = g_match_info_fetch(match, 1);
    g_autofree char *size = g_match_info_fetch(match, 2);
    field->offset = g_ascii_strtoull(offset, NULL, 10);
    field->size = g_ascii_strtoull(size, NULL, 10);
    return true;
}

bool tracefs_field_read(struct tracefs_field field, const uint8_t *raw, size_t raw_bytes,
                        uint64_t *value)
{
    G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
    if (field.size > sizeof *value || field.offset + field.size > raw_bytes)
        return false;
    *value = 0;
    memcpy(value, raw + field.offset, field.size);
    return true;
}

// Gives the event's name, or NULL.
static GString *define(struct tracefs *tracefs, int fd, const struct tracefs_uprobe *probes,
                       size_t count)
{
    static atomic_uint serial; // shared, since every tracefs of a process has the same group
    unsigned number = serial++;
    g_autofree char *prefix =
        g_strdup_printf(GROUP_PREFIX "%" PRIu64 "_%d/probes", tracefs->pid_namespace, getpid());
    g_autofree char *event = g_strdup_printf("%s%u", prefix, number);
    if (tracefs->janitor < 0)
        tracefs->janitor = janitor_start(tracefs->root, prefix);
    if (tracefs->claim < 0)
        tracefs->claim = claim_group(tracefs);
    janitor_expect(tracefs->janitor, number);
    // A dead recorder with our pid may have left this name, and we would be adding to its probes.
    remove_event(tracefs, event);
    for (size_t i = 0; i < count; i++) {
        // By descriptor, the kernel finds the very file though it is deleted or in a container.
        g_autoptr(GString) line = g_string_new(NULL);
        g_string_printf(line, "p:%s /proc/self/fd/%d:0x%" PRIx64, event, fd, probes[i].offset);
        if (probes[i].semaphore_offset)
            g_string_append_printf(line, "(0x%" PRIx64 ")", probes[i].semaphore_offset);
        g_string_append_printf(line, " %s\n", probes[i].fields);
        int cause = write_command(tracefs, line->str);
        if (cause) {
            remove_event(tracefs, event);
            errno = cause;
            return NULL;
        }
    }
    return g_string_new(event);
}

const char *tracefs_add_uprobes(struct tracefs *tracefs, int fd,
                                const struct tracefs_uprobe *probes, size_t count, GError **error)
{
    g_autoptr(GString) places = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(places, "\n%" PRIx64 "%s", probes[i].offset, probes[i].fields);
    GString *name = HOST_TEXT(define(tracefs, fd, probes, count), "define uprobes%s", places->str);
    if (!name) {
        fail_with(errno, "define", "a uprobe", error);
        return NULL;
    }
    char *event = g_string_free(name, false);
    g_ptr_array_add(tracefs->events, event);
    return event;
}

// An exiting thread may hold its inherited copy of the event a moment longer.
static void remove_patiently(struct tracefs *tracefs, const char *event)
{
    int cause;
    closer_wait();
    for (int tries = 0; (cause = remove_event(tracefs, event)) == EBUSY && tries < 20; tries++)
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    tracefs->left_some |= cause == EBUSY;
}

void tracefs_remove_uprobes(struct tracefs *tracefs, const char *event)
{
    HOST_DO(remove_patiently(tracefs, event));
    g_ptr_array_remove(tracefs->events, (char *)event);
}
