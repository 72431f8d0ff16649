// Counts connections that the test makes to itself, on the loopback.
#include "profiler/sources/connections.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static int64_t count_of(pid_t pid)
{
    struct connections *connections = connections_new();
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    g_array_append_vals(pids, (pid_t[]){pid, pid}, 2);
    int64_t count = connections_count(connections, pids).count;
    connections_free(connections);
    return count;
}

// A plain TCP client connects to a new listener. False if the kernel lacks that kind.
static bool connect_pair(int family, int protocol, int *client, int *server)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    struct sockaddr *address = family == AF_INET ? (void *)&v4 : (void *)&v6;
    socklen_t length = family == AF_INET ? sizeof v4 : sizeof v6;
    int listener = socket(family, SOCK_STREAM, protocol);
    if (listener < 0 || bind(listener, address, length) != 0)
        return false;
    g_assert_no_errno(listen(listener, 1));
    g_assert_no_errno(getsockname(listener, address, &length));
    *client = socket(family, SOCK_STREAM, 0);
    g_assert_no_errno(connect(*client, address, length));
    *server = accept(listener, NULL, NULL);
    return true;
}

static void test_kind(const void *data)
{
    const int *kind = data;
    int64_t before = count_of(getpid());
    int client, server;
    if (!connect_pair(kind[0], kind[1], &client, &server)) {
        g_test_skip("the kernel lacks this protocol");
        return;
    }
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, (int[2]){0}));
    g_assert_no_errno(socket(AF_INET, SOCK_STREAM, 0));
    g_assert_no_errno(dup(server));
    g_assert_cmpint(count_of(getpid()), ==, before + 2);

    close(client);
    g_assert_cmpint(read(server, &(char){0}, 1), ==, 0);
    g_assert_cmpint(count_of(getpid()), ==, before);
}

static void become_nobody(void)
{
    g_assert_no_errno(setgid(NOBODY));
    g_assert_no_errno(setuid(NOBODY));
    g_assert_no_errno(prctl(PR_SET_DUMPABLE, 1));
}

// In a child: holds both ends of a connection, says so on `line`, and waits for that to close.
static void hold(int line, bool apart)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    if (apart && unshare(CLONE_NEWNET) != 0)
        _exit(0);
    if (apart)
        g_assert_no_errno(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback));
    become_nobody();
    g_assert_true(connect_pair(AF_INET, IPPROTO_TCP, &(int){0}, &(int){0}));
    _exit(write(line, "", 1) != 1 || read(line, &(char){0}, 1) != 0);
}

static void await_success(pid_t pid)
{
    int status;
    g_assert_no_errno(waitpid(pid, &status, 0));
    g_assert_cmpint(status, ==, 0);
}

static void test_another_process(const void *apart)
{
    if (geteuid() != 0) {
        g_test_skip("needs root");
        return;
    }
    int line[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, line));
    pid_t holder = fork();
    if (holder == 0) {
        close(line[0]);
        hold(line[1], apart);
    }
    close(line[1]);
    if (read(line[0], &(char){0}, 1) == 1) {
        g_autofree char *home = g_file_read_link("/proc/thread-self/ns/net", NULL);
        g_assert_cmpint(count_of(holder), ==, 2);
        g_autofree char *now = g_file_read_link("/proc/thread-self/ns/net", NULL);
        g_assert_cmpstr(now, ==, home);

        pid_t user = fork();
        if (user == 0) {
            become_nobody();
            g_assert_cmpint(count_of(holder), ==, apart ? NONE : 2);
            _exit(0);
        }
        await_success(user);
    } else {
        g_test_skip("the kernel refuses a network namespace");
    }
    close(line[0]);
    await_success(holder);
}

int main(int argc, char **argv)
{
    static const int tcp[] = {AF_INET, IPPROTO_TCP}, tcp6[] = {AF_INET6, IPPROTO_TCP},
                     multipath[] = {AF_INET, IPPROTO_MPTCP};
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/connections/another-process", NULL, test_another_process);
    g_test_add_data_func("/connections/another-namespace", "apart", test_another_process);
    g_test_add_data_func("/connections/tcp", tcp, test_kind);
    g_test_add_data_func("/connections/tcp6", tcp6, test_kind);
    g_test_add_data_func("/connections/multipath", multipath, test_kind);
    return g_test_run();
}
