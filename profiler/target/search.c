#include "profiler/target/search.h"

#include "profiler/host/files.h"
#include "profiler/sources/cgroup.h"
#include "profiler/target/process_name.h"
#include "profiler/target/unit.h"

#include <stdlib.h>
#include <unistd.h>

// A cgroup in one hierarchy. It may be removed, and made again.
struct place {
    char *folder;     // where it was last; NULL for a unit that has not been seen
    const char *unit; // NULL if the folder was named
    char *manager;    // the unit's; see unit_find
};

struct search {
    const struct selector *selector;
    GArray *places;
};

static void place_clear(void *data)
{
    g_free(((struct place *)data)->folder);
    g_free(((struct place *)data)->manager);
}

static void add_folder(struct search *search, const char *folder)
{
    g_array_append_vals(search->places, &(struct place){g_strdup(folder)}, 1);
}

static bool add_cgroup(struct search *search, const char *path, GError **error)
{
    g_autofree char *members = g_build_filename(path, "cgroup.procs", NULL);
    if (host_allows(members, F_OK)) {
        add_folder(search, path);
        return true;
    }
    g_autofree char *name = g_canonicalize_filename(path, "/");
    g_auto(GStrv) folders = cgroup_folders("/proc", name, false);
    for (char **folder = folders; *folder; folder++)
        add_folder(search, *folder);
    return *folders || stall_fail(error, STALL_ERROR_FAILED,
                                  "there is no cgroup %s; give its folder under /sys/fs/cgroup, or "
                                  "the path that /proc/PID/cgroup shows",
                                  path);
}

// The system's unit, unless only the user's own systemd has one of that name.
static char *choose_manager(const char *top, const char *unit)
{
    g_autofree char *name =
        g_strdup_printf("user@%u.service", (unsigned)HOST_NUMBER(getuid(), 0, "own user"));
    g_autofree char *in_system = unit_find(top, unit);
    g_autofree char *users = in_system ? NULL : unit_find(top, name);
    g_autofree char *in_users = users ? unit_find(users, unit) : NULL;
    return g_strdup(in_users ? users : top);
}

static bool add_unit(struct search *search, const char *unit, GError **error)
{
    g_auto(GStrv) tops = cgroup_folders("/proc", "/", true);
    for (char **top = tops; *top; top++)
        g_array_append_vals(search->places, &(struct place){NULL, unit, choose_manager(*top, unit)},
                            1);
    return *tops || stall_fail(error, STALL_ERROR_FAILED,
                               "cannot look for %s, since systemd's cgroups are not in view; mount "
                               "/sys/fs/cgroup, or in a container use --cgroupns=host",
                               unit);
}

static pid_t parse_pid(const char *text)
{
    return (pid_t)g_ascii_strtoll(text, NULL, 10);
}

struct search *search_new(const struct selector *selector, GError **error)
{
    g_autoptr(Search) search = g_new(struct search, 1);
    *search = (struct search){selector, g_array_new(false, false, sizeof(struct place))};
    g_array_set_clear_func(search->places, place_clear);
    for (char **word = selector->words; *word; word++)
        if ((selector->kind == SELECT_PIDS && !proc_check_pid(parse_pid(*word), error)) ||
            (selector->kind == SELECT_CGROUPS && !add_cgroup(search, *word, error)) ||
            (selector->kind == SELECT_UNITS && !add_unit(search, *word, error)))
            return NULL;
    return g_steal_pointer(&search);
}

void search_free(struct search *search)
{
    if (search)
        g_array_unref(search->places);
    g_free(search);
}

// Returns whether it or a cgroup below it has any.
static bool list_members(const char *top, GArray *pids)
{
    guint before = pids->len;
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_strdup(top));
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *path = g_build_filename(folders->pdata[i], "cgroup.procs", NULL);
        g_autofree char *text = host_read(NULL, "%s", path);
        for (char *at = text; at && g_ascii_isdigit(*at); at += *at == '\n') {
            pid_t pid = (pid_t)strtol(at, &at, 10);
            if (pid > 0) // else it is outside our pid namespace
                g_array_append_val(pids, pid);
        }
        g_auto(GStrv) names = host_subfolders(folders->pdata[i]);
        for (char **name = names; *name; name++)
            g_ptr_array_add(folders, g_build_filename(folders->pdata[i], *name, NULL));
    }
    return pids->len > before;
}

static void list_place(struct place *place, GArray *pids)
{
    if ((place->folder && list_members(place->folder, pids)) || !place->unit)
        return;
    g_free(place->folder);
    place->folder = unit_find(place->manager, place->unit);
    if (place->folder)
        list_members(place->folder, pids);
}

static void list_if_named(const struct search *search, pid_t pid, GArray *pids)
{
    char path[32], comm[80];
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    ssize_t length = host_read_start(path, comm, sizeof comm);
    if (length <= 0)
        return;
    comm[length - 1] = '\0';
    if (process_name_may_match(search->selector->words, comm))
        g_array_append_val(pids, pid);
}

void search_list_range(const struct search *search, pid_t first, pid_t last, GArray *pids)
{
    for (pid_t pid = first; pid <= last; pid++)
        list_if_named(search, pid, pids);
}

GArray *search_list(struct search *search)
{
    const struct selector *selector = search->selector;
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    for (char **word = selector->words; selector->kind == SELECT_PIDS && *word; word++)
        g_array_append_vals(pids, &(pid_t){parse_pid(*word)}, 1);
    for (guint i = 0; i < search->places->len; i++)
        list_place(&g_array_index(search->places, struct place, i), pids);
    g_autoptr(HostFolder) all = selector->kind == SELECT_NAMES ? host_folder_open("/proc") : NULL;
    for (const char *name; (name = host_folder_next(all));)
        if (g_ascii_isdigit(*name))
            list_if_named(search, parse_pid(name), pids);
    return pids;
}

static bool is_match(const struct selector *selector, struct match *match)
{
    pid_t pid = match->pid;
    if (!proc_stat(pid, pid, &match->stat) || proc_has_exited(pid, &match->stat))
        return false;
    if (selector->kind == SELECT_PIDS) // the user's word is enough
        return true;
    // /proc answers for a thread's id too.
    return !match->stat.is_kernel_thread &&
           (selector->kind != SELECT_NAMES ||
            (process_name_matches(selector->words, pid, match->stat.name) &&
             proc_process_of(pid) == pid)) &&
           !proc_is_ours(pid);
}

static int compare_ages(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    if (a->stat.start_ticks != b->stat.start_ticks)
        return a->stat.start_ticks < b->stat.start_ticks ? -1 : 1;
    return a->pid - b->pid;
}

GArray *search_confirm(const struct search *search, const GArray *pids)
{
    GArray *matches = g_array_new(false, false, sizeof(struct match));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pids->len; i++) {
        struct match match = {g_array_index(pids, pid_t, i)};
        if (g_hash_table_add(seen, GINT_TO_POINTER(match.pid)) &&
            is_match(search->selector, &match))
            g_array_append_val(matches, match);
    }
    g_array_sort(matches, compare_ages);
    return matches;
}

bool search_fail(const struct search *search, GError **error)
{
    static const char *const remedies[SELECTOR_KINDS] = {
        [SELECT_PIDS] = "name one that is running",
        [SELECT_NAMES] = "give the whole of a name that 'ps -eo comm' shows, or use * and ?",
        [SELECT_CGROUPS] = "/proc/PID/cgroup shows the cgroup of a process",
        [SELECT_UNITS] = "'systemctl list-units' shows the units that are running",
    };
    g_autofree char *words = selector_spell(search->selector);
    return stall_fail(error, STALL_ERROR_FAILED, "no process matched %s; %s", words,
                      remedies[search->selector->kind]);
}
