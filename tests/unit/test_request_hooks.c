// The programs' logic for one connection, run as plain C on written streams of its events.
#include "profiler/bpf/requests/connection.h"
#include "profiler/bpf/requests/gate.h"
#include "schema/span.h"

#define EPOCH_NS (1000 * NS_PER_S)

enum { TCP = 1, UNIX = 2, BOTH = TCP | UNIX };

// A socket, and the hooks on it. Each piece is one byte.
struct model {
    struct connection connection;
    struct socket_facts socket;
    uint32_t received, consumed;
    uint64_t burst;
    bool between_bursts;
    struct sender sender;
    GString *said;
};

static long in_ms(uint64_t time_ns)
{
    return time_ns ? ((int64_t)time_ns - EPOCH_NS) / NS_PER_MS : -1;
}

static void tell(struct model *model, const char *what, const struct request_message *request)
{
    g_string_append_printf(model->said, " %s %ld-%ld", what, in_ms(request->since_ns),
                           in_ms(request->end_ns));
    if (request->read_ns)
        g_string_append_printf(model->said, " read %ld", in_ms(request->read_ns));
}

static struct socket_facts facts_of(const struct model *model)
{
    struct socket_facts facts = model->socket;
    facts.position = facts.is_tcp ? model->consumed : model->received;
    facts.has_unread = model->received != model->consumed;
    facts.is_alone = !facts.is_tcp && model->received == model->consumed + 1;
    return facts;
}

static void take_in(struct model *model, char event)
{
    if (event == 'a') {
        model->received++;
        model->socket.received_ns = model->socket.now_ns;
    } else {
        model->consumed = event == 'p' ? model->consumed + 1 : model->received;
    }
    if (model->between_bursts)
        return;
    const struct socket_facts facts = facts_of(model);
    connection_join_burst(&model->connection, model->burst);
    if (event == 'a')
        connection_arrive(&model->connection, &facts);
    else
        connection_read(&model->connection, &facts, 7, event == 'w');
}

static void give_out(struct model *model, char event)
{
    const struct socket_facts facts = facts_of(model);
    struct resumption_message message = {0};
    model->sender.may_have_slept = event == 'S';
    enum send_news news = connection_follow(&model->connection, &facts, &model->sender, &message);
    if (news == SEND_TIMED_REPLY)
        tell(model, "timed", &message.request);
    else if (news == SEND_QUICK_REPLY)
        g_string_append(model->said, " quick");
    else if (news == SEND_PROLONGS)
        g_string_append_printf(model->said, " until %ld", in_ms(message.request.end_ns));
    else if (news == SEND_RESUMES)
        g_string_append_printf(model->said, " %s %ld-%ld", message.sender ? "gap" : "push",
                               in_ms(message.paused_ns), in_ms(message.request.end_ns));
}

static void step(struct model *model, char event)
{
    const struct socket_facts facts = facts_of(model);
    struct request_message request = {0};
    if (strchr("arpw", event)) {
        take_in(model, event);
    } else if (event == 's' || event == 'S') {
        give_out(model, event);
    } else if (event == 'z') {
        model->sender.sleeps++;
    } else if (event == 't') {
        model->sender.tid++;
    } else if (event == 'e') {
        model->socket.has_ended = true;
    } else if (event == '?') {
        if (connection_inspect(&model->connection, &facts, &request))
            tell(model, "waits", &request);
    } else if (event == 'c') {
        model->socket.is_clogged ^= true;
    } else {
        model->between_bursts = event == '-';
        model->burst++;
    }
}

// An event is a letter and a time in milliseconds: a piece arrives (a); the server reads all (r),
// one piece (p), or with MSG_WAITALL (w); it sends (s), or sends so much that it may sleep (S); a
// sweep passes (?); the client stops or resumes reading (c); a burst ends (-) or begins (+); the
// sender sleeps (z), or another thread takes its place (t); the client hangs up (e).
static const struct {
    const char *why;
    int families;
    const char *stream, *want;
} cases[] = {
    {"a request and its reply", BOTH, "a0 r30 s32", "timed 0-32 read 30"},
    {"a reply in parts", BOTH, "a0 r1 s2 s90 s91 s200", "timed 0-2 read 1 gap 2-90 gap 91-200"},
    {"in quick parts", BOTH, "a0 r1 s2 s4 s7 s9", "timed 0-2 read 1 until 4 until 7"},
    {"a quick push", BOTH, "a0 r1 s2 z3 s4", "timed 0-2 read 1"},
    {"another thread's pushes", BOTH, "a0 r1 s2 t3 s4 s90 s200", "timed 0-2 read 1 push 4-90"},
    {"a goodbye to a client that has gone", BOTH, "a0 r1 s2 e3 s90", "timed 0-2 read 1 push 2-90"},
    {"parts that wait for the client", BOTH, "a0 r1 s2 c3 s3 c80 s90 s200",
     "timed 0-2 read 1 until 3"},
    {"a stream", BOTH, "a0 r0 s0 s10 s20 s30 s40 s50 s60 s70 s80 s90 s100 s110",
     "timed 0-0 read 0 gap 0-10 gap 10-20 gap 20-30 gap 30-40 gap 40-50 gap 50-60 gap 60-70 "
     "gap 70-80 gap 80-90 gap 90-100"},
    {"one that began before the attach", TCP, "s0 s50 s100", ""},
    {"a greeting", BOTH, "s50 a60 r60 s61", "timed 60-61 read 60"},
    {"halves", BOTH, "a0 r0 a200 r200 s201", "timed 200-201 read 200"},
    {"halves, awaited in one read", BOTH, "a0 a200 w200 s201", "timed 200-201 read 200"},
    {"a body behind a stall", BOTH, "a0 r200 a201 r201 s202", "timed 0-202 read 200"},
    {"a half long after a stall", BOTH, "a0 r20 a200 r200 s201", "timed 200-201 read 200"},
    {"more sent into a stall", BOTH, "a0 a90 a180 r200 s201", "timed 0-201 read 200"},
    {"more sent behind a slow one", BOTH, "a0 r0 a20 a180 s200 r201 s202",
     "timed 0-200 read 0 timed 20-202 read 201"},
    {"a pipeline read one by one", TCP, "a0 a0 p1 s2 p50 s51",
     "timed 0-2 read 1 timed 0-51 read 50"},
    {"a large reply to a slow client", BOTH, "a0 r3 S900", "timed 0-3 read 3"},
    {"a client that leaves replies unread", BOTH, "c0 a1 ?100 c500 r500 s501", "quick"},
    {"a request behind such a reply", BOTH, "a0 r3 c4 a100 ?150 c890 ?895 S900 r900 s901",
     "quick timed 900-901 read 900"},
    {"and one that has caught up", BOTH, "a0 r0 c1 s1 c2 a3 r3 s99",
     "timed 0-1 read 0 timed 3-99 read 3"},

    {"unread", BOTH, "a0 ?60 ?110", "waits 0-60 waits 0-110"},
    {"held", BOTH, "a0 r1 ?60 s70 ?110", "waits 0-60 read 1 timed 0-70 read 1"},
    {"held, where messages go unanswered", BOTH, "a0 r0 a50 r50 ?200", ""},
    {"unread on such a connection", BOTH, "a0 r0 a50 r50 a60 ?200", "waits 60-200"},
    {"unread while the server sends on", BOTH, "a0 s90 ?100", "waits 90-100"},

    {"between bursts, quick", TCP, "-0 a0 r1 s2 s3 s90", "quick gap 3-90"},
    {"between bursts, slow", BOTH, "-0 a1 r90 s91 s200", "timed 1-91 gap 91-200"},
    {"between bursts, halves", TCP, "-0 a0 r0 a200 r200 s201", "quick"},
    {"between bursts, a slow client", BOTH, "-0 a1 r1 S900", "quick"},
    {"between bursts, held", TCP, "-0 a1 r1 ?60", "waits 1-60 read 1"},
    {"between bursts, more sent into a stall", TCP, "-0 a1 ?5 a40 ?55 a90 ?105 a130 r140 s141",
     "waits 1-5 waits 1-55 waits 1-105 timed 1-141"},
    {"a busy stream that needs no replies", BOTH, "-0 a1 ?2 r3 a51 ?52 r53 a101 ?102",
     "waits 1-2 waits 51-52 waits 101-102"},
    {"what a sweep saw ends with its reply", TCP, "-0 a1 ?60 r61 s62 a63 r63 s64",
     "waits 1-60 timed 1-62 quick"},
    {"a burst that ends in a request", BOTH, "a0 r1 -2 s90", "timed 0-90 read 1"},
    {"a burst that ends between halves", TCP, "a0 r0 -1 a200 r200 s201", "quick"},
    {"and on a Unix socket", UNIX, "a0 r0 -1 a200 r200 s201", "timed 200-201"},
    {"a stamp of an earlier burst", BOTH, "a0 -1 r1 +150 a200 r200 s201", "timed 200-201 read 200"},
    {"a burst that begins in a stall", TCP, "-0 a1 +50 r90 s91", "timed 1-91 read 90"},
};

static void test_streams(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        for (int family = TCP; family <= UNIX; family++) {
            if (!(cases[i].families & family))
                continue;
            g_test_message("%s, %s", cases[i].why, family == TCP ? "TCP" : "Unix");
            g_autoptr(GString) said = g_string_new(NULL);
            struct model model = {.socket.is_tcp = family == TCP, .sender.tid = 7, .said = said};
            g_auto(GStrv) events = g_strsplit(cases[i].stream, " ", -1);
            for (char **event = events; *event; event++) {
                model.socket.now_ns = EPOCH_NS + g_ascii_strtoll(*event + 1, NULL, 10) * NS_PER_MS;
                step(&model, **event);
            }
            g_assert_cmpstr(g_strchug(said->str), ==, cases[i].want);
        }
    }
}

static void test_quick_before(void)
{
    static const int lengths_ms[] = {1, 1, 1, 50, 50, 1, 50}, want[] = {0, 1, 2, 3, 0, 0, 1};
    struct connection connection = {0};
    for (uint32_t i = 0; i < G_N_ELEMENTS(lengths_ms); i++) {
        uint64_t arrival_ns = EPOCH_NS + i * NS_PER_S;
        const struct socket_facts socket = {.now_ns = arrival_ns + lengths_ms[i] * NS_PER_MS,
                                            .received_ns = arrival_ns,
                                            .position = i + 1,
                                            .is_tcp = true};
        struct request_message request = {0};
        connection_send(&connection, &socket, false, &request);
        g_assert_cmpint(request.quick_before, ==, want[i]);
    }
}

static void test_buckets(void)
{
    for (uint32_t bucket = 1; bucket < LENGTH_BUCKETS; bucket++) {
        uint64_t low_ns = length_bucket_low_ns(bucket);
        g_assert_cmpuint(length_bucket_of(low_ns), ==, bucket);
        g_assert_cmpuint(length_bucket_of(low_ns - 1), ==, bucket - 1);
        g_assert_cmpuint(length_bucket_low_ns(bucket + 1) - low_ns, <=, low_ns / 8);
    }
    g_assert_cmpuint(length_bucket_of(0), ==, 0);
    g_assert_cmpuint(length_bucket_of(INT64_MAX), ==, LENGTH_BUCKETS - 1);
}

static void test_a_flood_keeps_its_longest(void)
{
    struct gate gate = {0};
    uint64_t passed = 0, longest_ns = 0, longest_passed_ns = 0;
    for (uint64_t i = 0; i < 100000; i++) { // ten seconds
        uint64_t length_ns =
            (uint64_t)g_test_rand_int_range(34, 60) * NS_PER_MS + (i == 77777 ? 32 * NS_PER_MS : 0);
        longest_ns = MAX(longest_ns, length_ns);
        if (gate_admits(&gate, length_ns, EPOCH_NS + i * 100 * NS_PER_US)) {
            passed++;
            longest_passed_ns = MAX(longest_passed_ns, length_ns);
        }
    }
    g_assert_cmpuint(passed, >=, GATE_BURST + 10 * NS_PER_S / GATE_PERIOD_NS - 1);
    g_assert_cmpuint(passed, <, GATE_BURST + 10 * 50);
    g_assert_cmpuint(longest_passed_ns, ==, longest_ns);
}

static void test_a_flood_is_weighed(void)
{
    struct gate gate = {0};
    uint64_t weight = 0;
    for (uint64_t i = 0; i < 100000; i++)
        weight += gate_weighs(&gate, (uint64_t)g_test_rand_int_range(34, 60) * NS_PER_MS,
                              EPOCH_NS + i * 100 * NS_PER_US);
    g_assert_cmpuint(weight + gate.refused, ==, 100000);
    g_assert_cmpuint(gate.refused, <=, GATE_PERIOD_NS / (100 * NS_PER_US));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/request-hooks/streams", test_streams);
    g_test_add_func("/request-hooks/quick-before", test_quick_before);
    g_test_add_func("/request-hooks/buckets", test_buckets);
    g_test_add_func("/request-hooks/flood", test_a_flood_keeps_its_longest);
    g_test_add_func("/request-hooks/weights", test_a_flood_is_weighed);
    return g_test_run();
}
