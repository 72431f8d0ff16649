#include "profiler/events/bpf_uprobes.h"

#include "profiler/events/closer.h"
#include "profiler/events/perf.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

struct bpf_uprobes {
    struct bpf_objects *objects;
    struct drain *drain;
    GPtrArray *listeners; // struct uprobe_listener, or NULL, by the order of their outputs
};

struct uprobe_listener {
    uint64_t tracepoint;
    const GArray *places;
    guint slot;
    uint32_t first_output;
    int outputs_fd, places_fd, program_fd;
    int link_fd; // -1 until the tracepoint has an anchor
};

struct bpf_uprobes *bpf_uprobes_new(struct bpf_objects *objects, struct drain *drain)
{
    return g_memdup2(&(struct bpf_uprobes){objects, drain, g_ptr_array_new()},
                     sizeof(struct bpf_uprobes));
}

void bpf_uprobes_free(struct bpf_uprobes *uprobes)
{
    if (!uprobes)
        return;
    closer_wait();
    g_ptr_array_unref(uprobes->listeners);
    g_free(uprobes);
}

static uint32_t outputs_per_listener(const struct bpf_uprobes *uprobes)
{
    const GArray *cpus = drain_cpus(uprobes->drain);
    return g_array_index(cpus, int, cpus->len - 1) + 1;
}

static bool set_output(int fd, int cpu, void *data)
{
    const struct uprobe_listener *listener = data;
    return bpf_map_update_elem(listener->outputs_fd, &(uint32_t){listener->first_output + cpu}, &fd,
                               BPF_ANY) == 0;
}

static struct uprobe_key key_of(const struct uprobe_listener *listener, guint index)
{
    return (struct uprobe_key){
        listener->first_output,
        g_array_index(listener->places, struct uprobe_place, index).page_offset};
}

static bool set_places(const struct uprobe_listener *listener, GError **error)
{
    for (guint i = 0; i < listener->places->len; i++) {
        struct uprobe_key key = key_of(listener, i);
        if (bpf_map_update_elem(listener->places_fd, &key,
                                &g_array_index(listener->places, struct uprobe_place, i),
                                BPF_ANY) != 0)
            return stall_fail(error, STALL_ERROR_FAILED, "there is no room for more probes (%s)",
                              g_strerror(errno));
    }
    return true;
}

struct uprobe_listener *bpf_uprobes_open(struct bpf_uprobes *uprobes, struct perf_events *events,
                                         const struct feed_request *request, GError **error)
{
    struct loaded *loaded = bpf_objects_get(uprobes->objects, "uprobes", error);
    if (!loaded)
        return NULL;
    closer_wait(); // a program that is still attached cannot be attached again
    bpf_objects_tune(uprobes->objects, "uprobes", &(int64_t){arch.saved_offsets[arch.pc]},
                     sizeof(int64_t));
    guint slot;
    if (!g_ptr_array_find(uprobes->listeners, NULL, &slot)) {
        slot = uprobes->listeners->len;
        g_ptr_array_add(uprobes->listeners, NULL);
    }
    const char *program = request->stream == STREAM_PROBES ? "uprobe_hit" : "uprobe_stack";
    struct uprobe_listener *listener = g_new(struct uprobe_listener, 1);
    *listener = (struct uprobe_listener){request->hook.tracepoint,
                                         request->hook.places,
                                         slot,
                                         slot * outputs_per_listener(uprobes),
                                         loaded_map_fd(loaded, "uprobe_outputs"),
                                         loaded_map_fd(loaded, "uprobe_places"),
                                         loaded_program_fd(loaded, program, NULL),
                                         .link_fd = -1};
    uprobes->listeners->pdata[slot] = listener;
    struct feed_request outputs = *request;
    outputs.hook = (struct hook){HOOK_UPROBES}; // less the filter, which `places` stand for
    if (set_places(listener, error) &&
        perf_events_open(events, uprobes->drain, &outputs,
                         &(struct perf_setup){set_output, listener}, error))
        return listener;
    bpf_uprobes_close(uprobes, listener);
    return NULL;
}

void bpf_uprobes_close(struct bpf_uprobes *uprobes, struct uprobe_listener *listener)
{
    if (listener->link_fd >= 0)
        closer_close(listener->link_fd);
    for (guint i = 0; i < listener->places->len; i++) {
        struct uprobe_key key = key_of(listener, i);
        bpf_map_delete_elem(listener->places_fd, &key);
    }
    uint32_t count = outputs_per_listener(uprobes);
    for (uint32_t cpu = 0; cpu < count; cpu++)
        bpf_map_delete_elem(listener->outputs_fd, &(uint32_t){listener->first_output + cpu});
    uprobes->listeners->pdata[listener->slot] = NULL;
    g_free(listener);
}

// It is never enabled: the kernel places a uprobe, and runs its programs, for any event that is
// open.
static int open_event(const struct hook *hook, bool inherited)
{
    const struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
                                         .config = hook->tracepoint,
                                         .disabled = 1,
                                         .inherit = inherited};
    return perf_open(&attr, hook->tid, -1);
}

// A program belongs to the tracepoint, but is attached through an event, which has to be on some
// thread. It stays when that thread has gone. Returns 0 or an errno.
static int attach_program(struct uprobe_listener *listener, const struct hook *anchor)
{
    int fd = open_event(anchor, false);
    if (fd < 0)
        return errno;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = listener->first_output);
    listener->link_fd = bpf_link_create(listener->program_fd, fd, BPF_PERF_EVENT, &options);
    close(fd);
    return listener->link_fd < 0 ? -listener->link_fd : 0;
}

static void close_anchor(void *fd)
{
    closer_close(*(int *)fd);
}

bool bpf_uprobes_anchor(struct bpf_uprobes *uprobes, struct perf_events *events,
                        const struct hook *hook, GError **error)
{
    g_autoptr(GArray) descriptors = perf_descriptors_new();
    g_array_set_clear_func(descriptors, close_anchor);
    int cause = 0;
    for (guint i = 0; !cause && i < uprobes->listeners->len; i++) {
        struct uprobe_listener *listener = uprobes->listeners->pdata[i];
        if (listener && listener->tracepoint == hook->tracepoint && listener->link_fd < 0)
            cause = attach_program(listener, hook);
    }
    int fd = cause ? -1 : open_event(hook, hook->inherited);
    if (fd >= 0)
        g_array_append_val(descriptors, fd);
    else if ((cause = cause ?: errno) != ESRCH)
        return perf_fail(cause, error);
    *events =
        (struct perf_events){{g_array_new(false, false, sizeof(uint64_t)), .is_per_cpu = true},
                             g_steal_pointer(&descriptors)};
    return true;
}
