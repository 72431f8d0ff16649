// Which processes a name, a cgroup or a unit stands for, on made-up machines.
#include "profiler/host/host.h"
#include "profiler/target/search.h"
#include "profiler/target/unit.h"

#include <errno.h>

#define OWN_PID 2
#define KERNEL_THREAD 0x200000

struct process {
    pid_t pid;
    const char *comm;
    const char *words; // | stands for the NUL after each
    const char *program;
    unsigned long flags;
    char state;
    pid_t leader; // if it is a thread
};

static const struct process processes[] = {
    {OWN_PID, "stallscope", "stallscope|record|"},
    {3, "probe-janitor", "stallscope|record|"},
    {4, "kworker/0:1", "", .flags = KERNEL_THREAD},
    {10, "nginx", "nginx: master process|"},
    {11, "nginx", "nginx: worker process|"},
    {12, "nginx", "", .state = 'Z'},
    {13, "nginx-exporter", "nginx-exporter|"},
    {14, "nginx", "", .leader = 13},
    {20, "inventory-servi", "/opt/inventory-service-a|-v|", "/opt/inventory-service-a"},
    {21, "inventory-servi", "busy|", "/opt/inventory-service-b (deleted)"},
    {22, "inventory-servi", "/bin/sh|-e|./inventory-service-c|", "/bin/dash"},
    {23, "fifteen-letters", "fifteen-letters|", "/bin/fifteen-letters"},
    {24, "named-by-itself", "python3|", "/bin/python3"},
    {30, "a[1]\\\xc3", "odd|"},
};

#define CG "/sys/fs/cgroup"
static const char mounts[] = "1 0 0:1 / " CG "/unified rw - cgroup2 cgroup2 rw\n"
                             "2 0 0:2 / " CG "/systemd rw - cgroup cgroup rw,name=systemd\n"
                             "3 0 0:3 / " CG "/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n";

// Each folder below CG, and its cgroup.procs.
static const char *const cgroups[][2] = {
    {"/cpu,cpuacct", ""},
    {"/cpu,cpuacct/batch", "20\n"},
    {"/cpu,cpuacct/batch/.night", "0\n21\n"},
    {"/cpu,cpuacct/cpu-only.service", "13\n"},
    {"/systemd", ""},
    {"/systemd/system.slice", ""},
    {"/systemd/system.slice/old.service", "23\n"},
    {"/unified", "2\n3\n4\n"},
    {"/unified/batch", "22\n"},
    {"/unified/batch2", "23\n"},
    {"/unified/machine.slice", ""},
    {"/unified/machine.slice/box.scope", ""},
    {"/unified/machine.slice/box.scope/system.slice", ""},
    {"/unified/machine.slice/box.scope/system.slice/inner.service", "30\n"},
    {"/unified/system.slice", ""},
    {"/unified/system.slice/_cpu.service", "24\n"},
    {"/unified/system.slice/nginx.service", "11\n12\n"},
    {"/unified/system.slice/nginx.service/control", "10\n"},
    {"/unified/system.slice/system-my\\x2dapi.slice", ""},
    {"/unified/system.slice/system-my\\x2dapi.slice/my-api@a\\x20b.service", "20\n"},
    {"/unified/system.slice/system-my\\x2dapi.slice/my-api@c.service", "21\n"},
    {"/unified/user.slice", ""},
    {"/unified/user.slice/user@7.service", ""},
    {"/unified/user.slice/user@7.service/app.slice", ""},
    {"/unified/user.slice/user@7.service/app.slice/mine.service", "22\n"},
    {"/unified/user.slice/user@7.service/app.slice/nginx.service", "13\n"},
    {"/unified/user.slice/user@8.service", ""},
    {"/unified/user.slice/user@8.service/theirs.service", "23\n"},
};

static char *answer_of_process(const struct process *process, const char *question)
{
    pid_t pid = process->pid;
    g_autofree char *own = g_strdup_printf(" /proc/%d/", pid);
    if (!strstr(question, own))
        return NULL;
    if (g_str_has_suffix(question, "/stat"))
        return g_strdup_printf("%d (%s) %c 1 0 0 0 0 %lu 0 0 0 0 0 0 0 0 0 0 0 0 %d 0", pid,
                               process->comm, process->state ?: 'S', process->flags, pid);
    if (g_str_has_suffix(question, "/status"))
        return g_strdup_printf("\nTgid:\t%d\n", process->leader ?: pid);
    if (g_str_has_suffix(question, "/comm"))
        return g_strconcat(process->comm, "\n", NULL);
    return g_strdup(g_str_has_suffix(question, "/exe")       ? process->program
                    : g_str_has_suffix(question, "/cmdline") ? process->words
                                                             : NULL);
}

static char *answer_of_cgroups(const char *question)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cgroups); i++) {
        const char *path = cgroups[i][0], *name = strrchr(path, '/');
        g_autofree char *members = g_strconcat(" " CG, path, "/cgroup.procs", NULL);
        g_autofree char *parent = g_strdup_printf("folders " CG "%.*s", (int)(name - path), path);
        if (strstr(question, members))
            return g_strdup(g_str_has_prefix(question, "access") ? "1" : cgroups[i][1]);
        if (g_str_equal(question, parent))
            g_string_append(names, name + !names->len);
    }
    return names->len ? g_strdup(names->str) : NULL;
}

static GString *answer(G_GNUC_UNUSED struct host *host, const char *question)
{
    static const char *const fixed[][2] = {
        {"own pid", G_STRINGIFY(OWN_PID)},
        {"own user", "7"},
        {"list /proc", "self/30/24/23/22/21/20/14/13/12/11/10/4/3/2"},
        {"read /proc/self/mountinfo", mounts},
        {"read /proc/self/cgroup", "3:memory:/\n2:cpu,cpuacct:/\n1:name=systemd:/\n0::/\n"},
    };
    g_autofree char *text = answer_of_cgroups(question);
    for (size_t i = 0; !text && i < G_N_ELEMENTS(fixed); i++)
        text = g_str_equal(question, fixed[i][0]) ? g_strdup(fixed[i][1]) : NULL;
    for (size_t i = 0; !text && i < G_N_ELEMENTS(processes); i++)
        text = answer_of_process(&processes[i], question);
    errno = ENOENT;
    GString *bytes = text ? g_string_new(text) : NULL;
    for (size_t i = 0; bytes && i < bytes->len; i++)
        bytes->str[i] = bytes->str[i] == '|' ? '\0' : bytes->str[i];
    return bytes;
}

// The pids that match, or the error.
static char *find(enum selector_kind kind, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, "|", -1);
    const struct selector selector = {kind, words};
    g_autoptr(GError) error = NULL;
    g_autoptr(Search) search = search_new(&selector, &error);
    if (!search)
        return g_strndup(error->message, strcspn(error->message, ";"));
    g_autoptr(GArray) pids = search_list(search), matches = search_confirm(search, pids);
    GString *found = g_string_new(NULL);
    for (guint i = 0; i < matches->len; i++)
        g_string_append_printf(found, "%s%d", i ? " " : "",
                               g_array_index(matches, struct match, i).pid);
    return g_string_free(found, false);
}

static void test_matches(void)
{
    static const struct {
        enum selector_kind kind;
        const char *words, *want;
    } cases[] = {
        {SELECT_PIDS, "11|10|11", "10 11"},
        {SELECT_PIDS, "10|99", "there is no process 99"},
        {SELECT_PIDS, "14", "14 is a thread of process 13"},
        {SELECT_PIDS, "4", "4 is the kernel thread kworker/0:1"},

        {SELECT_NAMES, "nginx", "10 11"},
        {SELECT_NAMES, "ngin", ""},
        {SELECT_NAMES, "ng?nx*|*exporter", "10 11 13"},
        {SELECT_NAMES, "*", "10 11 13 20 21 22 23 24 30"},
        {SELECT_NAMES, "inventory-servi", "20 21 22"},
        {SELECT_NAMES, "inventory-service-a", "20"},
        {SELECT_NAMES, "inventory-service-b", "21"},
        {SELECT_NAMES, "*-service-c", "22"},
        {SELECT_NAMES, "inventory-service", ""},
        {SELECT_NAMES, "fifteen-letters-more", ""},
        {SELECT_NAMES, "named-by-itself-worker", "24"},
        {SELECT_NAMES, "named*worker", ""},
        {SELECT_NAMES, "a[1]\\?", "30"},

        {SELECT_CGROUPS, CG "/cpu,cpuacct/batch", "20 21"},
        {SELECT_CGROUPS, CG "/unified/batch/", "22"},
        {SELECT_CGROUPS, "/batch", "20 21 22"},
        {SELECT_CGROUPS, "system.slice/nginx.service/|/batch2", "10 11 23"},
        {SELECT_CGROUPS, "/", "10 11 13 20 21 22 23 24 30"},
        {SELECT_CGROUPS, "/bat", "there is no cgroup /bat"},

        {SELECT_UNITS, "nginx.service", "10 11"},
        {SELECT_UNITS, "old.service|cpu.service", "23 24"},
        {SELECT_UNITS, "my-api@a\\x20b.service", "20"},
        {SELECT_UNITS, "system-my\\x2dapi.slice", "20 21"},
        {SELECT_UNITS, "box.scope", "30"},
        {SELECT_UNITS, "inner.service|theirs.service|cpu-only.service", ""},
        {SELECT_UNITS, "mine.service", "22"},
    };
    struct host host = {answer};
    host_use(&host);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s %s", selector_option(cases[i].kind), cases[i].words);
        g_autofree char *found = find(cases[i].kind, cases[i].words);
        g_assert_cmpstr(found, ==, cases[i].want);
    }
    host_use(NULL);
}

static void test_unit_names(void)
{
    static const struct {
        const char *text, *name, *fault;
    } cases[] = {
        {"nginx", "nginx.service"},
        {"nginx.service", "nginx.service"},
        {"php8.2-fpm", "php8.2-fpm.service"},
        {"docker-4f.scope", "docker-4f.scope"},
        {"my-api@a b", "my-api@a\\x20b.service"},
        {"my-api@a\\x20b", "my-api@a\\x20b.service"},
        {"getty@", .fault = "getty@main"},
        {"getty@.service", .fault = "is a template"},
        {"backup.timer", .fault = "has no processes"},
        {"../x", .fault = "--cgroup"},
        {"php*", .fault = "is a pattern"},
        {".service", .fault = "not a unit's name"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *name = unit_name(cases[i].text, &error);
        g_assert_cmpstr(name, ==, cases[i].name);
        g_assert_true(!cases[i].fault || strstr(error->message, cases[i].fault));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/search/matches", test_matches);
    g_test_add_func("/search/unit-names", test_unit_names);
    return g_test_run();
}
