// The cgroup is read through our own mount, or else through the target's, under /proc/PID/root. A
// quota above the highest cgroup in view, such as a pod's, shows only in cpu.stat.local, and its
// size is then unknown.
#include "profiler/sources/cgroup.h"

#include "profiler/host/files.h"
#include "schema/rows.h"

#include <unistd.h>

// NULL unless it is a small regular file: a path may lead through the target's own mounts.
static char *read_small(const char *path)
{
    char text[4096];
    return host_read_regular(path, text, sizeof text) < 0 ? NULL : g_strdup(text);
}

static char *read_in(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return read_small(path);
}

static char **read_lines(const char *folder, const char *name)
{
    g_autofree char *text = host_read(NULL, "%s/%s", folder, name);
    return text ? g_strsplit(text, "\n", -1) : NULL;
}

static bool lists(const char *words, const char *word)
{
    g_auto(GStrv) list = g_strsplit(words, ",", -1);
    return g_strv_contains((const char *const *)list, word);
}

char *cgroup_name(const char *proc, pid_t pid, const char *controller)
{
    g_autofree char *folder = g_strdup_printf("%s/%d", proc, pid);
    g_auto(GStrv) lines = read_lines(folder, "cgroup");
    if (!lines)
        return NULL;
    // Lines are "ID:CONTROLLERS:PATH". A controller that a v1 hierarchy has is missing from v2.
    g_autofree char *unified = NULL;
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, ":", 3);
        if (g_strv_length(parts) != 3)
            continue;
        if (lists(parts[1], controller))
            return g_strconcat(controller, ":", parts[2], NULL);
        if (!unified && g_str_equal(parts[0], "0"))
            unified = g_strconcat(":", parts[2], NULL);
    }
    return unified ? g_steal_pointer(&unified) : g_strdup("");
}

// What is left of `path` below `root`, as "" or "/a/b"; NULL if it is not there. Both are relative
// to our cgroup namespace, and so may begin with "/..".
static const char *path_below(const char *path, const char *root)
{
    size_t length = g_str_equal(root, "/") ? 0 : strlen(root);
    if (strncmp(path, root, length) != 0)
        return NULL;
    const char *rest = g_str_equal(path + length, "/") ? "" : path + length;
    bool climbs = g_str_equal(rest, "/..") || g_str_has_prefix(rest, "/../");
    return (*rest && *rest != '/') || climbs ? NULL : rest;
}

// A line of mountinfo is "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS".
static bool place_in_mount(const char *line, const char *prefix, const char *name,
                           struct cgroup_place *place)
{
    g_autofree char *controller = g_strndup(name, strcspn(name, ":"));
    const char *tail = strstr(line, *controller ? " - cgroup " : " - cgroup2 ");
    if (!tail || (*controller && !lists(strrchr(tail, ' ') + 1, controller)))
        return false;
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    if (g_strv_length(fields) != 6)
        return false;
    g_autofree char *root = g_strcompress(fields[3]);
    g_autofree char *point = g_strcompress(fields[4]);
    const char *rest = path_below(name + strlen(controller) + 1, root);
    if (!rest)
        return false;
    g_autofree char *folder = g_strconcat(prefix, point, rest, NULL);
    g_autofree char *members = g_build_filename(folder, "cgroup.procs", NULL);
    if (!host_allows(members, F_OK)) // another mount covers it
        return false;
    *place = (struct cgroup_place){g_steal_pointer(&folder), strlen(prefix) + strlen(point)};
    return true;
}

// Takes the mount that shows the most ancestors.
static bool place_in_mounts(const char *process, const char *prefix, const char *name,
                            struct cgroup_place *best)
{
    g_auto(GStrv) lines = read_lines(process, "mountinfo");
    *best = (struct cgroup_place){0};
    for (char **line = lines; line && *line; line++) {
        struct cgroup_place place;
        if (!place_in_mount(*line, prefix, name, &place))
            continue;
        if (best->folder && strlen(place.folder + place.mount_length) <=
                                strlen(best->folder + best->mount_length)) {
            g_free(place.folder);
            continue;
        }
        g_free(best->folder);
        *best = place;
    }
    return best->folder != NULL;
}

bool cgroup_locate(const char *proc, pid_t pid, const char *name, struct cgroup_place *place)
{
    g_autofree char *self = g_build_filename(proc, "self", NULL);
    g_autofree char *target = g_strdup_printf("%s/%d", proc, pid);
    g_autofree char *target_root = g_build_filename(target, "root", NULL);
    return place_in_mounts(self, "", name, place) ||
           place_in_mounts(target, target_root, name, place);
}

char **cgroup_folders(const char *proc, const char *path, bool only_systemds)
{
    g_autofree char *self = g_build_filename(proc, "self", NULL);
    g_auto(GStrv) lines = read_lines(self, "cgroup");
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    for (char **line = lines; line && *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, ":", 3);
        if (g_strv_length(parts) != 3 ||
            (only_systemds && *parts[1] && !lists(parts[1], "name=systemd")))
            continue;
        g_autofree char *name =
            g_strdup_printf("%.*s:%s", (int)strcspn(parts[1], ","), parts[1], path);
        struct cgroup_place place;
        if (place_in_mounts(self, "", name, &place))
            g_strv_builder_add(folders, place.folder);
        g_free(place.folder);
    }
    return g_strv_builder_end(folders);
}

// 0 unless `text` begins with a plausible number of microseconds, as "max" and "-1" do not.
static int64_t parse_us(const char *text)
{
    int64_t us = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return us > 0 && us < INT64_MAX / NS_PER_US ? us * NS_PER_US : 0;
}

static bool read_quota(const char *folder, struct cgroup_quota *quota)
{
    g_autofree char *max = read_in(folder, "cpu.max"); // "QUOTA PERIOD"
    g_autofree char *quota_us = max ? NULL : read_in(folder, "cpu.cfs_quota_us");
    quota->quota_ns = parse_us(max ? max : quota_us);
    if (!quota->quota_ns)
        return false;
    g_autofree char *period_us = max ? NULL : read_in(folder, "cpu.cfs_period_us");
    quota->period_ns = parse_us(max ? strchr(max, ' ') : period_us);
    if (!quota->period_ns)
        quota->period_ns = NONE;
    quota->stat_path = g_build_filename(folder, "cpu.stat", NULL);
    return true;
}

static void clear_quota(void *quota)
{
    g_free(((struct cgroup_quota *)quota)->stat_path);
}

// Only the true root of a hierarchy has release_agent (v1), or lacks cgroup.type (v2).
static bool is_true_root(const char *folder)
{
    g_autofree char *agent = read_in(folder, "release_agent");
    g_autofree char *controllers = read_in(folder, "cgroup.controllers");
    g_autofree char *type = read_in(folder, "cgroup.type");
    return agent || (controllers && !type);
}

GArray *cgroup_quotas(const struct cgroup_place *place)
{
    GArray *quotas = g_array_new(false, false, sizeof(struct cgroup_quota));
    g_array_set_clear_func(quotas, clear_quota);
    g_autofree char *folder = g_strdup(place->folder);
    for (;;) {
        struct cgroup_quota quota;
        if (read_quota(folder, &quota))
            g_array_append_val(quotas, quota);
        char *slash = strrchr(folder + place->mount_length, '/');
        if (!slash)
            break;
        *slash = '\0';
    }
    if (quotas->len || is_true_root(folder))
        return quotas;

    // Since Linux 6.6, this counts the time that a cgroup was held back by any ancestor's quota.
    g_autofree char *local = g_build_filename(folder, "cpu.stat.local", NULL);
    int64_t throttled_ns;
    if (cgroup_throttled(local, &throttled_ns)) {
        struct cgroup_quota unseen = {g_steal_pointer(&local), NONE, NONE};
        g_array_append_val(quotas, unseen);
    }
    return quotas;
}

bool cgroup_throttled(const char *stat_path, int64_t *throttled_ns)
{
    g_autofree char *text = read_small(stat_path);
    const char *v2 = text ? strstr(text, "throttled_usec ") : NULL;
    const char *v1 = text ? strstr(text, "throttled_time ") : NULL;
    if (v2)
        *throttled_ns = parse_us(strchr(v2, ' '));
    else if (v1)
        *throttled_ns = MAX(g_ascii_strtoll(strchr(v1, ' '), NULL, 10), 0);
    return v1 || v2;
}

bool cgroup_freezer(const char *proc, pid_t pid, const char *name, char **path)
{
    *path = NULL;
    if (!name[0] || g_str_equal(strchr(name, ':'), ":/")) // the root of our own namespace
        return true;
    struct cgroup_place place;
    if (!cgroup_locate(proc, pid, name, &place))
        return false;
    *path =
        g_build_filename(place.folder, name[0] == ':' ? "cgroup.events" : "freezer.state", NULL);
    g_free(place.folder);
    return true;
}

bool cgroup_is_frozen(const char *path)
{
    // Under v1, one thread that will not stop leaves the state at FREEZING with all others frozen.
    g_autofree char *text = read_small(path);
    return text && (strstr(text, "frozen 1") || strstr(text, "FROZEN") || strstr(text, "FREEZING"));
}
