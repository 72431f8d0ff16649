#include "profiler/sources/connections.h"

#include "profiler/sources/polling.h"
#include "profiler/sources/sock_diag.h"

#include <dirent.h>
#include <sys/xattr.h>
#include <unistd.h>

// A server's connections change slowly, so they get this much less CPU time than other polls. To
// read states, the kernel walks its whole table of sockets.
#define LIST_WEIGHT 8
#define STATES_WEIGHT 16

// Sockets are known by their inodes.
struct connections {
    GHashTable *tcp, *foreign; // the sockets of the last count, by protocol
    GHashTable *unconnected; // TCP sockets that were not established at the last reading of states
    bool states_known;       // at that reading
    int64_t states_due_ns;
};

static GHashTable *set_new(void)
{
    return g_hash_table_new(NULL, NULL);
}

struct connections *connections_new(void)
{
    struct connections *connections = g_new(struct connections, 1);
    *connections = (struct connections){set_new(), set_new(), set_new()};
    return connections;
}

void connections_free(struct connections *connections)
{
    if (!connections)
        return;
    g_hash_table_unref(connections->tcp);
    g_hash_table_unref(connections->foreign);
    g_hash_table_unref(connections->unconnected);
    g_free(connections);
}

static bool is_tcp(const struct connections *known, void *inode, const char *folder, const char *fd)
{
    if (g_hash_table_contains(known->tcp, inode) || g_hash_table_contains(known->foreign, inode))
        return g_hash_table_contains(known->tcp, inode);
    g_autofree char *path = g_build_filename(folder, fd, NULL);
    char protocol[32] = ""; // TCP, TCPv6, MPTCP, UDP, UNIX...
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    // What a Multipath TCP listener accepts bears its name, even if the peer speaks plain TCP.
    return strstr(protocol, "TCP") != NULL;
}

// How many of its descriptors are TCP sockets; NONE if the process does not let us look.
static int64_t list_sockets(const struct connections *known, pid_t pid, GHashTable *tcp,
                            GHashTable *foreign)
{
    static const char prefix[] = "socket:[";
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return NONE;
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char link[32] = "";
        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1) < 0 ||
            !g_str_has_prefix(link, prefix))
            continue;
        void *inode = GSIZE_TO_POINTER(g_ascii_strtoull(link + strlen(prefix), NULL, 10));
        bool counts = is_tcp(known, inode, path, entry->d_name);
        g_hash_table_add(counts ? tcp : foreign, inode);
        count += counts;
    }
    closedir(folder);
    return count;
}

static void read_states(struct connections *connections, const GArray *pids)
{
    int64_t began_ns = clock_now_ns(), before_ns = polling_cpu_ns();
    g_hash_table_remove_all(connections->unconnected);
    GHashTableIter each;
    g_hash_table_iter_init(&each, connections->tcp);
    for (void *inode; g_hash_table_iter_next(&each, &inode, NULL);)
        g_hash_table_add(connections->unconnected, inode);

    connections->states_known = sock_diag_remove_established(pids, connections->unconnected);
    connections->states_due_ns =
        polling_due_ns(began_ns, STATES_WEIGHT * (polling_cpu_ns() - before_ns));
}

struct connection_count connections_count(struct connections *connections, const GArray *pids)
{
    int64_t began_ns = clock_now_ns(), before_ns = polling_cpu_ns();
    GHashTable *tcp = set_new(), *foreign = set_new();
    bool seen = false;
    g_autoptr(GArray) holders = g_array_new(false, false, sizeof(pid_t));
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        int64_t count = list_sockets(connections, pid, tcp, foreign);
        seen |= count != NONE;
        if (count > 0)
            g_array_append_val(holders, pid);
    }
    g_hash_table_unref(connections->tcp);
    g_hash_table_unref(connections->foreign);
    connections->tcp = tcp;
    connections->foreign = foreign;
    struct connection_count result = {
        seen ? 0 : NONE, polling_due_ns(began_ns, LIST_WEIGHT * (polling_cpu_ns() - before_ns))};

    if (holders->len > 0 && began_ns >= connections->states_due_ns)
        read_states(connections, holders);
    if (holders->len > 0 && !connections->states_known)
        return (struct connection_count){NONE, result.due_ns};
    GHashTableIter each;
    g_hash_table_iter_init(&each, tcp);
    for (void *inode; g_hash_table_iter_next(&each, &inode, NULL);)
        result.count += !g_hash_table_contains(connections->unconnected, inode);
    return result;
}
