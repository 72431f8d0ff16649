// The cgroups of processes that come and go. This very process stands for each of them.
#include "profiler/sources/membership.h"

#include <malloc.h>
#include <unistd.h>

enum { PROCESSES = 5000 };

static void review(G_GNUC_UNUSED void *self, G_GNUC_UNUSED struct cgroup *cgroup,
                   G_GNUC_UNUSED pid_t pid)
{
}

static void placed(G_GNUC_UNUSED void *self, G_GNUC_UNUSED const struct live_process *process,
                   G_GNUC_UNUSED struct cgroup *cgroup, G_GNUC_UNUSED bool moved,
                   G_GNUC_UNUSED int64_t time_ns)
{
}

static void test_processes_that_ended_take_no_memory(void)
{
    static const struct membership_class class = {"cpu", review, placed, g_free};
    struct membership *membership = membership_new(&class, NULL);
    struct live_process parent = {.row.pid = getpid()};
    g_autofree struct live_process *children = g_new0(struct live_process, PROCESSES);
    membership_add(membership, &parent);
    size_t before = mallinfo2().uordblks;
    if (!before)
        g_test_skip("the allocator does not say how much is in use");
    for (size_t i = 0; before && i < PROCESSES; i++) {
        children[i] = parent;
        children[i].origin = &parent;
        membership_add(membership, &children[i]);
        g_assert_true(membership_of(membership, &children[i]) ==
                      membership_of(membership, &parent));
        membership_remove(membership, &children[i]);
    }
    g_assert_cmpuint(mallinfo2().uordblks, <, before + PROCESSES * sizeof(void *));
    membership_free(membership);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/membership/memory", test_processes_that_ended_take_no_memory);
    return g_test_run();
}
