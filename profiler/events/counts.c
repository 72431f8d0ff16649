#include "profiler/events/counts.h"

#include "profiler/events/attach.h"
#include "profiler/events/perf.h"

#include <errno.h>
#include <unistd.h>

struct counts {
    GArray *attrs;        // struct perf_event_attr, of those on threads
    GHashTable *families; // descriptors by family; 0 has those that were added
    struct tally closed;
};

struct counts *counts_new(void)
{
    const struct counts counts = {
        g_array_new(false, false, sizeof(struct perf_event_attr)),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return g_memdup2(&counts, sizeof counts);
}

void counts_free(struct counts *counts)
{
    g_array_unref(counts->attrs);
    g_hash_table_unref(counts->families);
    g_free(counts);
}

static GArray *descriptors_of(struct counts *counts, uint32_t family)
{
    if (!g_hash_table_contains(counts->families, GUINT_TO_POINTER(family)))
        g_hash_table_insert(counts->families, GUINT_TO_POINTER(family), perf_descriptors_new());
    return g_hash_table_lookup(counts->families, GUINT_TO_POINTER(family));
}

bool counts_add_cpu(struct counts *counts, const struct perf_event_attr *attr, int cpu,
                    GError **error)
{
    int fd = perf_open(attr, -1, cpu);
    if (fd < 0)
        return perf_fail(errno, error);
    g_array_append_val(descriptors_of(counts, 0), fd);
    return true;
}

static bool open_tree(struct counts *counts, const struct perf_event_attr *attr, GArray *pids,
                      uint32_t family, GError **error)
{
    // Counts carry no thread, so one that had two events would be counted twice.
    g_autoptr(GArray) opened = attach_tree(pids, &(struct attach_options){*attr}, NULL, error);
    if (!opened)
        return false;
    g_array_append_vals(descriptors_of(counts, family), opened->data, opened->len);
    g_array_set_clear_func(opened, NULL); // the family closes them now
    return true;
}

bool counts_add_threads(struct counts *counts, const struct perf_event_attr *attr, GArray *pids,
                        GError **error)
{
    if (!open_tree(counts, attr, pids, 0, error))
        return false;
    g_array_append_vals(counts->attrs, attr, 1);
    return true;
}

bool counts_extend(struct counts *counts, pid_t pid, uint32_t family, GError **error)
{
    g_autoptr(GArray) pids = g_array_append_vals(g_array_new(false, false, sizeof pid), &pid, 1);
    for (guint i = 0; i < counts->attrs->len; i++)
        if (!open_tree(counts, &g_array_index(counts->attrs, struct perf_event_attr, i), pids,
                       family, error))
            return false;
    return true;
}

static bool add_up(const GArray *descriptors, struct tally *sum)
{
    for (guint i = 0; i < descriptors->len; i++) {
        struct tally one;
        if (read(g_array_index(descriptors, int, i), &one, sizeof one) != sizeof one)
            return false;
        sum->count += one.count;
        sum->enabled_ns += one.enabled_ns;
        sum->running_ns += one.running_ns;
    }
    return true;
}

void counts_release(struct counts *counts, uint32_t family)
{
    add_up(descriptors_of(counts, family), &counts->closed);
    g_hash_table_remove(counts->families, GUINT_TO_POINTER(family));
}

bool counts_read(const struct counts *counts, struct tally *sum)
{
    *sum = counts->closed;
    GHashTableIter each;
    g_hash_table_iter_init(&each, counts->families);
    for (void *descriptors; g_hash_table_iter_next(&each, NULL, &descriptors);)
        if (!add_up(descriptors, sum))
            return false;
    return true;
}
