#include "profiler/events/attach.h"

#include "profiler/events/perf.h"
#include "profiler/host/proc.h"

#include <errno.h>
#include <unistd.h>

// A program that never stops making threads never gives a scan with nothing new. After a few, the
// threads that make them have all been reached.
#define SCAN_LIMIT 4

// Returns 0 or an errno.
static int open_on(pid_t tid, const struct attach_options *options, GArray *descriptors)
{
    struct perf_event_attr attr = options->attr;
    attr.inherit = tid != -1;
    for (guint i = 0; i < (options->cpus ? options->cpus->len : 1); i++) {
        int fd = perf_open(&attr, tid, options->cpus ? g_array_index(options->cpus, int, i) : -1);
        if (fd < 0)
            return errno;
        g_array_append_val(descriptors, fd);
        if (options->opened && !options->opened(fd, i, options->data))
            return errno;
    }
    return 0;
}

static GArray *list_new_threads(GArray *pids, GHashTable *seen)
{
    GArray *fresh = g_array_new(false, false, sizeof(pid_t));
    for (guint i = 0; i < pids->len; i++) {
        g_autoptr(GArray) tids = proc_threads(g_array_index(pids, pid_t, i));
        for (guint n = 0; n < tids->len; n++)
            if (g_hash_table_add(seen, GINT_TO_POINTER(g_array_index(tids, pid_t, n))))
                g_array_append_val(fresh, g_array_index(tids, pid_t, n));
    }
    return fresh;
}

// With no thread to try it on, an event must still be known to work for those that come. A probe or
// a breakpoint has no meaning in our own code.
static bool try_on_ourselves(struct perf_event_attr attr, GError **error)
{
    if (attr.type == PERF_TYPE_TRACEPOINT || attr.type == PERF_TYPE_BREAKPOINT)
        return true;
    attr.disabled = attr.inherit = 1;
    int fd = perf_open(&attr, 0, -1);
    return fd >= 0 ? close(fd) == 0 : perf_fail(errno, error);
}

GArray *attach_tree(GArray *pids, const struct attach_options *options, bool *overlap,
                    GError **error)
{
    g_autoptr(GArray) descriptors = perf_descriptors_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    guint per_thread = options->cpus ? options->cpus->len : 1;
    for (int scan = 0; scan < (overlap ? SCAN_LIMIT : 1); scan++) {
        if (!options->attr.inherit_thread)
            proc_add_descendants(pids);
        g_autoptr(GArray) tids = list_new_threads(pids, seen);
        if (tids->len == 0)
            break;
        if (overlap)
            *overlap = scan > 0;
        for (guint i = 0; i < tids->len; i++) {
            // Running out the slow way takes seconds, and gigabytes of the kernel's memory. One
            // thread comes first, to show whether the event exists at all.
            int cause = i == 1 && !perf_may_have_room((uint64_t)(tids->len - 1) * per_thread)
                            ? EMFILE
                            : open_on(g_array_index(tids, pid_t, i), options, descriptors);
            // A thread may have exited, and a child may have become another user's.
            bool private = (cause == EACCES || cause == EPERM) && descriptors->len > 0;
            if (cause && cause != ESRCH && !private) {
                perf_fail(cause, error);
                return NULL;
            }
        }
    }
    if (descriptors->len == 0 && !try_on_ourselves(options->attr, error))
        return NULL;
    return g_steal_pointer(&descriptors);
}

GArray *attach_machine(const struct attach_options *options, GError **error)
{
    g_autoptr(GArray) descriptors = perf_descriptors_new();
    int cause = open_on(-1, options, descriptors);
    if (cause) {
        perf_fail(cause, error);
        return NULL;
    }
    return g_steal_pointer(&descriptors);
}
