#include "profiler/sources/sock_diag.h"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <netlink/msg.h>
#include <sched.h>
#include <unistd.h>

#define OWN_NAMESPACE "/proc/thread-self/ns/net"

typedef struct nl_sock NlSock;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NlSock, nl_socket_free)

// A socket tells of the namespace that it was made in. Only this thread goes there.
static bool connect_inside(struct nl_sock *diag, const char *namespace)
{
    int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC),
        away = open(namespace, O_RDONLY | O_CLOEXEC);
    bool entered = home >= 0 && away >= 0 && setns(away, CLONE_NEWNET) == 0;
    bool connected = entered && nl_connect(diag, NETLINK_SOCK_DIAG) == 0;
    if (entered)
        setns(home, CLONE_NEWNET);
    if (home >= 0)
        close(home);
    if (away >= 0)
        close(away);
    return connected;
}

static int on_socket(struct nl_msg *message, void *inodes)
{
    const struct inet_diag_msg *socket = nlmsg_data(nlmsg_hdr(message));
    g_hash_table_remove(inodes, GSIZE_TO_POINTER(socket->idiag_inode));
    return NL_OK;
}

// A kernel without tcp_diag says so only here, where libnl does not look.
static int on_done(struct nl_msg *message, G_GNUC_UNUSED void *unused)
{
    return *(const int *)nlmsg_data(nlmsg_hdr(message)) < 0 ? -NLE_FAILURE : NL_STOP;
}

static bool dump(struct nl_sock *diag, uint8_t family, GHashTable *inodes)
{
    struct inet_diag_req_v2 request = {family, IPPROTO_TCP, .idiag_states = 1 << TCP_ESTABLISHED};
    nl_socket_modify_cb(diag, NL_CB_VALID, NL_CB_CUSTOM, on_socket, inodes);
    nl_socket_modify_cb(diag, NL_CB_FINISH, NL_CB_CUSTOM, on_done, NULL);
    return nl_send_simple(diag, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &request, sizeof request) >= 0 &&
           nl_recvmsgs_default(diag) == 0;
}

bool sock_diag_remove_established(const GArray *pids, GHashTable *inodes)
{
    g_autofree char *own = g_file_read_link(OWN_NAMESPACE, NULL);
    g_autoptr(GHashTable) asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < pids->len; i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/ns/net", g_array_index(pids, pid_t, i));
        char *name = g_file_read_link(path, NULL);
        if (!name || !g_hash_table_add(asked, name))
            continue;
        g_autoptr(NlSock) diag = nl_socket_alloc();
        bool connected =
            diag && (g_strcmp0(name, own) == 0 ? nl_connect(diag, NETLINK_SOCK_DIAG) == 0
                                               : connect_inside(diag, path));
        if (!connected || !dump(diag, AF_INET, inodes) || !dump(diag, AF_INET6, inodes))
            return false;
    }
    return true;
}
