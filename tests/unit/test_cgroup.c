// Finding a process's CPU quotas, in made-up trees of /proc and cgroup files.
#include "profiler/sources/cgroup.h"
#include "schema/rows.h"
#include "tests/unit/helpers.h"

#include <sys/stat.h>

#define PID 7

// In contents, @ stands for the tree's own path.
struct file {
    const char *path, *contents;
};

struct layout {
    const char *why;
    struct file files[12];
    const char *want; // each quota as "FILE QUOTA/PERIOD THROTTLED;", in microseconds
};

#define V2_MOUNT "30 1 0:9 / @/cg rw - cgroup2 cgroup2 rw\n"
#define V2_STAT(us) "usage_usec 9\nnr_throttled 2\nthrottled_usec " #us "\nburst_usec 0\n"

static const struct layout layouts[] = {
    {"v2, with quotas on the cgroup and its grandparent",
     {{"proc/7/cgroup", "0::/a/b/c\n"},
      {"proc/self/mountinfo", "20 1 8:1 / / rw - ext4 /dev/vda rw\n" V2_MOUNT},
      {"cg/a/b/c/cgroup.procs", ""},
      {"cg/a/b/c/cpu.max", "50000 100000\n"},
      {"cg/a/b/c/cpu.stat", V2_STAT(12)},
      {"cg/a/b/cpu.max", "max 100000\n"},
      {"cg/a/cpu.max", "20000 50000\n"},
      {"cg/a/cpu.stat", V2_STAT(0)}},
     "/cg/a/b/c/cpu.stat 50000/100000 12;/cg/a/cpu.stat 20000/50000 0;"},
    {"v1 beside v2, and not taken for cpuset or cpuacct",
     {{"proc/7/cgroup", "3:cpuset:/x\n2:cpuacct,cpu:/job:1\n0::/y\n"},
      {"proc/self/mountinfo", V2_MOUNT "31 1 0:7 / @/set rw - cgroup cgroup rw,cpuset\n"
                                       "32 1 0:8 / @/c\\040u rw - cgroup cgroup rw,cpu,cpuacct\n"},
      {"set/job:1/cgroup.procs", ""},
      {"c u/job:1/cgroup.procs", ""},
      {"c u/job:1/cpu.cfs_quota_us", "30000\n"},
      {"c u/job:1/cpu.cfs_period_us", "100000\n"},
      {"c u/job:1/cpu.stat", "nr_periods 4\nnr_throttled 2\nthrottled_time 77000\n"},
      {"c u/cpu.cfs_quota_us", "-1\n"}},
     "/c u/job:1/cpu.stat 30000/100000 77;"},
    {"a container that has only its own part of v1 mounted",
     {{"proc/7/cgroup", "2:cpu:/docker/4f\n"},
      {"proc/self/mountinfo", "32 1 0:8 /docker/4 @/other rw - cgroup cgroup rw,cpu\n"
                              "33 1 0:8 /docker/4f @/cg rw - cgroup cgroup rw,cpu\n"},
      {"cg/cgroup.procs", ""},
      {"cg/cpu.cfs_quota_us", "1000\n"},
      {"cg/cpu.cfs_period_us", "2000\n"},
      {"cg/cpu.stat", "throttled_time 0\n"}},
     "/cg/cpu.stat 1000/2000 0;"},
    {"a neighbouring container, seen through its own mount",
     {{"proc/7/cgroup", "0::/../api.scope\n"},
      {"proc/self/mountinfo", V2_MOUNT},
      {"api.scope/cgroup.procs", ""},
      {"cg/cgroup.procs", ""},
      {"proc/7/mountinfo", "40 1 0:9 /../api.scope /sys ro - cgroup2 cgroup rw\n"},
      {"proc/7/root/sys/cgroup.procs", ""},
      {"proc/7/root/sys/cpu.max", "5000 10000\n"},
      {"proc/7/root/sys/cpu.stat", V2_STAT(3)}},
     "/proc/7/root/sys/cpu.stat 5000/10000 3;"},
    {"a container whose quota may be on a cgroup out of view",
     {{"proc/7/cgroup", "0::/\n"},
      {"proc/self/mountinfo", V2_MOUNT},
      {"cg/cgroup.procs", ""},
      {"cg/cgroup.controllers", "cpu\n"},
      {"cg/cgroup.type", "domain\n"},
      {"cg/cpu.max", "max 100000\n"},
      {"cg/cpu.stat.local", "throttled_usec 41\n"}},
     "/cg/cpu.stat.local unknown 41;"},
    {"no quota up to the true root",
     {{"proc/7/cgroup", "0::/a\n"},
      {"proc/self/mountinfo", V2_MOUNT},
      {"cg/a/cgroup.procs", ""},
      {"cg/a/cpu.max", "max 100000\n"},
      {"cg/cgroup.controllers", "cpu\n"},
      {"cg/cpu.stat.local", "throttled_usec 0\n"}},
     ""},
    {"no mount", {{"proc/7/cgroup", "0::/a\n"}, {"proc/self/mountinfo", "junk\n"}}, "out of view"},
    {"no hierarchy", {{"proc/7/cgroup", "4:memory:/a\n"}}, "unlimited"},
    {"no process", {{"proc/self/mountinfo", V2_MOUNT}}, "gone"},
};

static char *describe(const char *tree)
{
    g_autofree char *proc = g_build_filename(tree, "proc", NULL);
    g_autofree char *name = cgroup_name(proc, PID, "cpu");
    if (!name || !name[0])
        return g_strdup(name ? "unlimited" : "gone");
    struct cgroup_place place;
    if (!cgroup_locate(proc, PID, name, &place))
        return g_strdup("out of view");
    g_autoptr(GArray) quotas = cgroup_quotas(&place);
    g_free(place.folder);

    GString *text = g_string_new(NULL);
    for (guint i = 0; i < quotas->len; i++) {
        const struct cgroup_quota *quota = &g_array_index(quotas, struct cgroup_quota, i);
        int64_t throttled_ns = -1;
        g_assert_true(cgroup_throttled(quota->stat_path, &throttled_ns));
        g_string_append(text, quota->stat_path + strlen(tree));
        if (quota->quota_ns == NONE)
            g_string_append(text, " unknown");
        else
            g_string_append_printf(text, " %d/%d", (int)(quota->quota_ns / NS_PER_US),
                                   (int)(quota->period_ns / NS_PER_US));
        g_string_append_printf(text, " %d;", (int)(throttled_ns / NS_PER_US));
    }
    return g_string_free(text, false);
}

static void test_layouts(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        g_test_message("%s", layouts[i].why);
        const char *tree = scratch_path(NULL);
        for (const struct file *file = layouts[i].files; file->path; file++) {
            g_autofree char *path = g_build_filename(tree, file->path, NULL);
            g_autofree char *folder = g_path_get_dirname(path);
            g_autoptr(GString) contents = g_string_new(file->contents);
            g_string_replace(contents, "@", tree, 0);
            g_assert_cmpint(g_mkdir_with_parents(folder, 0700), ==, 0);
            g_assert_true(g_file_set_contents_full(path, contents->str, -1, 0, 0600, NULL));
        }
        g_autofree char *got = describe(tree);
        g_assert_cmpstr(got, ==, layouts[i].want);
    }
}

static void test_fifo_does_not_block(void)
{
    const char *path = scratch_path("cpu.stat");
    g_assert_cmpint(mkfifo(path, 0600), ==, 0);
    int64_t throttled_ns;
    g_assert_false(cgroup_throttled(path, &throttled_ns));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cgroup/layouts", test_layouts);
    g_test_add_func("/cgroup/fifo-does-not-block", test_fifo_does_not_block);
    return g_test_run();
}
