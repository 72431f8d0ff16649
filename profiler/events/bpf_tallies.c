#include "profiler/events/bpf_tallies.h"

#include "profiler/events/perf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

struct bpf_tallies {
    struct bpf_objects *objects;
    const GArray *cpus;
    GPtrArray *counters;   // each one's descriptors (int), in the order of `cpus`
    struct loaded *loaded; // NULL until there is one
};

struct bpf_tallies *bpf_tallies_new(struct bpf_objects *objects, const GArray *cpus)
{
    struct bpf_tallies tallies = {objects, cpus,
                                  g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    return g_memdup2(&tallies, sizeof tallies);
}

void bpf_tallies_free(struct bpf_tallies *tallies)
{
    if (!tallies)
        return;
    if (tallies->loaded)
        loaded_release(tallies->loaded);
    g_ptr_array_unref(tallies->counters);
    g_free(tallies);
}

static int cpu_at(const struct bpf_tallies *tallies, guint index)
{
    return g_array_index(tallies->cpus, int, index);
}

static void settle(const struct bpf_tallies *tallies, int cpu)
{
    LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
    bpf_prog_test_run_opts(loaded_program_fd(tallies->loaded, "tally_settle", NULL), &options);
}

void bpf_tallies_review(struct bpf_tallies *tallies)
{
    for (guint i = 0; tallies->loaded && i < tallies->cpus->len; i++)
        settle(tallies, cpu_at(tallies, i));
}

static bool load(struct bpf_tallies *tallies, GError **error)
{
    if (!tallies->loaded && (tallies->loaded = bpf_objects_get(tallies->objects, "tallies", error)))
        loaded_hold(tallies->loaded);
    return tallies->loaded;
}

static bool open_counter(struct bpf_tallies *tallies, const struct perf_event_attr *attr,
                         GArray *descriptors, GError **error)
{
    if (tallies->counters->len == TALLY_LIMIT)
        return stall_fail(error, STALL_ERROR_UNSUPPORTED, "there are over %d counters",
                          TALLY_LIMIT);
    for (guint i = 0; i < tallies->cpus->len; i++) {
        int fd = perf_open(attr, -1, cpu_at(tallies, i));
        if (fd < 0)
            return perf_fail(errno, error);
        g_array_append_val(descriptors, fd);
    }
    if (!load(tallies, error))
        return false;
    for (guint i = 0; i < tallies->cpus->len; i++) {
        uint32_t key = cpu_at(tallies, i) * TALLY_LIMIT + tallies->counters->len;
        if (bpf_map_update_elem(loaded_map_fd(tallies->loaded, "tally_events"), &key,
                                &g_array_index(descriptors, int, i), BPF_ANY) != 0)
            return perf_fail(errno, error);
    }
    return true;
}

int bpf_tallies_add(struct bpf_tallies *tallies, const struct perf_event_attr *attr, GError **error)
{
    g_autoptr(GArray) descriptors = perf_descriptors_new();
    if (!open_counter(tallies, attr, descriptors, error))
        return -1;
    g_ptr_array_add(tallies->counters, g_steal_pointer(&descriptors));
    bpf_objects_tune(tallies->objects, "tallies", &(uint32_t){tallies->counters->len},
                     sizeof(uint32_t));
    bpf_tallies_review(tallies);
    return (int)tallies->counters->len - 1;
}

bool bpf_tallies_read(struct bpf_tallies *tallies, struct tally sums[TALLY_LIMIT])
{
    int count = tallies->loaded ? libbpf_num_possible_cpus() : 0;
    if (count <= 0)
        return false;
    g_autofree struct tallies *cpus = g_new(struct tallies, count);
    int map = loaded_map_fd(tallies->loaded, "tallies");
    if (bpf_map_lookup_elem(map, &(uint32_t){0}, cpus) != 0)
        return false;
    for (int cpu = 0; cpu < count; cpu++)
        if (cpus[cpu].is_on)
            settle(tallies, cpu);
    if (bpf_map_lookup_elem(map, &(uint32_t){0}, cpus) != 0)
        return false;
    for (guint i = 0; i < tallies->counters->len; i++) {
        sums[i] = (struct tally){0};
        for (int cpu = 0; cpu < count; cpu++) {
            sums[i].count += cpus[cpu].sum[i].count;
            sums[i].enabled_ns += cpus[cpu].sum[i].enabled_ns;
            sums[i].running_ns += cpus[cpu].sum[i].running_ns;
        }
    }
    return true;
}
