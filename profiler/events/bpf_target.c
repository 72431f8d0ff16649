#include "profiler/events/bpf_target.h"

#include "profiler/events/side_band.h"
#include "profiler/host/clock.h"
#include "profiler/host/proc.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

struct bpf_target {
    struct members *members; // the kernel's
    struct side_band *side_band;
    const struct loaded *loaded;
};

static void explain_refusal(GError **error)
{
    if (!error || (*error)->code != STALL_ERROR_PERMISSION)
        stall_suffix_error(error, "; BPF needs a recent kernel with BTF (CONFIG_DEBUG_INFO_BTF)");
    else if (geteuid() != 0)
        stall_suffix_error(error, "; BPF needs sudo, or CAP_BPF and CAP_PERFMON");
    else
        stall_suffix_error(
            error,
            "; even root needs CAP_BPF and CAP_PERFMON, and a seccomp profile that allows bpf");
}

struct bpf_target *bpf_target_new(struct bpf_objects *objects, GError **error)
{
    struct loaded *loaded = bpf_objects_get(objects, "target", error);
    if (!loaded) {
        explain_refusal(error);
        return NULL;
    }
    loaded_hold(loaded);
    struct bpf_test_run_opts once = {sizeof once};
    struct members *members = MAP_FAILED;
    if (bpf_prog_test_run_opts(loaded_program_fd(loaded, "find_namespace", NULL), &once) == 0)
        members = mmap(NULL, sizeof *members, PROT_READ | PROT_WRITE, MAP_SHARED,
                       loaded_map_fd(loaded, "target"), 0);
    if (members == MAP_FAILED) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_UNSUPPORTED,
                    "the kernel cannot share a BPF map with us (%s)", g_strerror(errno));
        return NULL;
    }
    struct bpf_target target = {members, side_band_new(), loaded};
    return g_memdup2(&target, sizeof target);
}

void bpf_target_free(struct bpf_target *target)
{
    if (!target)
        return;
    munmap(target->members, sizeof *target->members);
    side_band_free(target->side_band);
    g_free(target);
}

int bpf_target_filter_fd(const struct bpf_target *target)
{
    return loaded_program_fd(target->loaded, "target_filter", NULL);
}

int bpf_target_clock_fd(const struct bpf_target *target)
{
    return loaded_program_fd(target->loaded, "target_clock", NULL);
}

int bpf_target_clock_outputs_fd(const struct bpf_target *target)
{
    return loaded_map_fd(target->loaded, "clock_outputs");
}

void bpf_target_describe_python(struct bpf_target *target, pid_t pid,
                                const struct python_layout *layout)
{
    int fd = loaded_map_fd(target->loaded, "python_layouts");
    if (layout)
        bpf_map_update_elem(fd, &pid, layout, BPF_ANY);
    else
        bpf_map_delete_elem(fd, &pid);
}

// A child that is born before its parent's bit is set is in /proc by the next look, and one born
// later has a bit already. So a look that sets none has missed none.
void bpf_target_add(struct bpf_target *target, const GArray *pids)
{
    int64_t since_ns = clock_now_ns();
    g_autoptr(GArray) tree = g_array_copy((GArray *)pids);
    guint done = 0;
    for (bool first = true, grew = true; grew; first = false) {
        if (!first)
            proc_add_descendants(tree);
        for (grew = first; done < tree->len; done++) {
            pid_t pid = g_array_index(tree, pid_t, done);
            if (members_have(target->members, (uint32_t)pid))
                continue;
            members_set(target->members, (uint32_t)pid, true);
            side_band_add(target->side_band, pid, since_ns);
            grew = true;
        }
    }
}

void bpf_target_await(struct bpf_target *target, pid_t pid)
{
    target->members->awaited = (uint32_t)pid;
    side_band_add(target->side_band, pid, clock_now_ns());
}

bool bpf_target_admits(struct bpf_target *target, const struct record *record)
{
    return side_band_admits(target->side_band, record);
}

bool bpf_target_overdue(struct bpf_target *target, int64_t horizon_ns, struct record *exit)
{
    return side_band_overdue(target->side_band, horizon_ns, exit);
}

void bpf_target_resume(struct bpf_target *target)
{
    side_band_resume(target->side_band, target->members);
}
