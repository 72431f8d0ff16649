#include "profiler/sources/connections.h"
#include "profiler/sources/usage.h"

#include <arpa/inet.h>
#include <unistd.h>

static void test_process(void)
{
    struct process_usage usage;
    g_assert_true(usage_parse_process(
        "7 (a) 1 2 (b) S 1 7 7 0 -1 4194560 100 5 3 6 250 40 9 9 20 0", &usage));
    g_assert_cmpmem(&usage, sizeof usage, &((struct process_usage){250, 40, 103, 3}), sizeof usage);
    for (const char *const *bad = (const char *[]){"", "7 (a)", "7 (a) S", "7 (a) S 1 7 7", NULL};
         *bad; bad++)
        g_assert_false(usage_parse_process(*bad, &usage));
    g_assert_false(usage_parse_process(NULL, &usage));
}

static void test_machine(void)
{
    struct machine_usage usage = usage_parse_machine("cpu  1 2 4 8 16 32 64 128 1 0\ncpu0 1 2");
    g_assert_cmpint(usage.busy_ticks, ==, 1 + 2 + 4 + 32 + 64);
    g_assert_cmpint(usage.steal_ticks, ==, 128);
    g_assert_cmpint(usage_parse_machine("cpu  1 2 4 8\n16 32 64 128").steal_ticks, ==, NONE);
    g_assert_cmpint(usage_parse_faults("thp_pgfault 1\npgfault 77\npgmajfault 2\n"), ==, 77);
    g_assert_cmpint(
        usage_parse_pressure("some avg10=0.00 total=4497\nfull avg10=0.00 total=4448\n"), ==, 4497);
    g_assert_cmpint(usage_parse_pressure(NULL), ==, NONE);
}

static int64_t count_own_connections(void)
{
    struct connections *connections = connections_new();
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    g_array_append_vals(pids, (pid_t[]){getpid(), getpid()}, 2);
    int64_t count = connections_count(connections, pids).count;
    connections_free(connections);
    return count;
}

// A plain TCP client connects to a listener of `protocol`, on the loopback.
static void test_connections(const void *protocol)
{
    int listener = socket(AF_INET, SOCK_STREAM, GPOINTER_TO_INT(protocol));
    if (listener < 0) {
        g_test_skip("the kernel lacks this protocol");
        return;
    }
    int64_t before = count_own_connections();
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int client = socket(AF_INET, SOCK_STREAM, 0), pair[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    g_assert_no_errno(bind(listener, (struct sockaddr *)&address, length));
    g_assert_no_errno(listen(listener, 1));
    g_assert_no_errno(getsockname(listener, (struct sockaddr *)&address, &length));
    g_assert_cmpint(count_own_connections(), ==, before);

    g_assert_no_errno(connect(client, (struct sockaddr *)&address, length));
    int server = accept(listener, NULL, NULL);
    g_assert_no_errno(dup(server));
    g_assert_cmpint(count_own_connections(), ==, before + 2);

    close(client);
    g_assert_cmpint(read(server, &(char){0}, 1), ==, 0);
    g_assert_cmpint(count_own_connections(), ==, before);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/usage/process", test_process);
    g_test_add_func("/usage/machine", test_machine);
    g_test_add_data_func("/usage/connections", GINT_TO_POINTER(IPPROTO_TCP), test_connections);
    g_test_add_data_func("/usage/multipath-connections", GINT_TO_POINTER(IPPROTO_MPTCP),
                         test_connections);
    return g_test_run();
}
