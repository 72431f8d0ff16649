// The analysis of requests, on rows that are written out.
#include "analyzers/spikes/requests.h"

#define MS NS_PER_MS
#define S NS_PER_S
#define US NS_PER_US

static struct process processes[] = {{0}, {1, .end_ns = NONE}, {2, .end_ns = NONE}};
static struct thread threads[] = {{0}, {1, 1, .end_ns = NONE}, {2, 2, .end_ns = NONE}};
static struct resource resources[] = {
    {0}, {1, RESOURCE_LISTENER, ":80"}, {2, RESOURCE_LISTENER, ":81"}};
static struct coverage coverage = {1, 0, SOURCE_REQUESTS, EVIDENCE_EXACT, 0, NONE, NONE, 8 * MS};

struct scene {
    struct recording recording;
    struct row_index *index;
    struct analysis *analysis;
};

#define ROWS(array) array, G_N_ELEMENTS(array)

static const struct requests *analyse(struct scene *scene, struct span range,
                                      struct histogram_bucket *buckets, size_t bucket_count,
                                      struct exchange *exchanges, size_t exchange_count)
{
    scene->recording = (struct recording){.header = {.end_ns = 3 * S},
                                          .range = range,
                                          .processes = processes,
                                          .process_count = G_N_ELEMENTS(processes),
                                          .threads = threads,
                                          .thread_count = G_N_ELEMENTS(threads),
                                          .resources = resources,
                                          .resource_count = G_N_ELEMENTS(resources),
                                          .coverage = &coverage,
                                          .coverage_count = 1,
                                          .histogram_buckets = buckets,
                                          .histogram_bucket_count = bucket_count,
                                          .exchanges = exchanges,
                                          .exchange_count = exchange_count};
    scene->index = row_index_new(&scene->recording);
    scene->analysis = analysis_new(scene->index, &ANALYSIS_DEFAULTS, 1);
    return requests_of(scene->analysis);
}

static void scene_clear(struct scene *scene)
{
    analysis_free(scene->analysis);
    row_index_free(scene->index);
}
typedef struct scene Scene;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scene, scene_clear)

#define WHOLE ((struct span){0, 3 * S})
#define BUCKET(second, listener, low, high, count)                                                 \
    {                                                                                              \
        (second) * S, ((second) + 1) * S, low, high, count, NONE, SOURCE_REQUESTS, 0, 0, listener  \
    }
#define ROW(connection, start, read, end, outcome)                                                 \
    {                                                                                              \
        (start) * MS, (end)*MS, (start)*MS, (read) < 0 ? NONE : (read)*MS, connection, 1, 1, 1, 0, \
            REQUEST_##outcome                                                                      \
    }

static struct histogram_bucket buckets[] = {
    BUCKET(0, 1, 100 * US, 110 * US, 50), BUCKET(0, 1, 1000 * US, 1100 * US, 10),
    BUCKET(0, 2, 40 * MS, 44 * MS, 4),    BUCKET(1, 1, 0, 8 * MS, 930),
    BUCKET(2, 1, 200 * MS, 220 * MS, 6),
};

// Among those that were timed, one in seven was slow. Among all, one in a hundred.
static void test_untimed_requests_are_like_the_quick(void)
{
    struct exchange rows[] = {ROW(1, 2000, -1, 2207, ANSWERED)};
    g_auto(Scene) scene = {0};
    const struct requests *requests = analyse(&scene, WHOLE, ROWS(buckets), ROWS(rows));
    g_assert_cmpint(requests->latency.count, ==, 1000);
    g_assert_cmpint(requests->latency.timed_count, ==, 70);
    g_assert_cmpfloat_with_epsilon((double)requests->latency.p50_ns, 106 * US, US);
    g_assert_cmpint(requests->latency.max_ns, ==, 207 * MS);

    const struct listener_latency *listeners = (void *)requests->listeners->data;
    g_assert_cmpint(requests->listeners->len, ==, 2);
    g_assert_cmpfloat_with_epsilon((double)listeners[0].latency.p99_ns, 1098 * US, 2 * US);
    g_assert_cmpint(listeners[1].latency.p50_ns, ==, 42 * MS);
    const struct slow_request *slow = (void *)requests->slow->data;
    g_assert_cmpint(slow->usual_ns, ==, listeners[0].latency.p50_ns);
    g_assert_cmpint(slow->read_ns, ==, NONE);
}

static void test_a_range_counts_its_share(void)
{
    g_auto(Scene) scene = {0};
    const struct requests *requests =
        analyse(&scene, (struct span){500 * MS, 1500 * MS}, ROWS(buckets), NULL, 0);
    g_assert_cmpint(requests->latency.count, ==, 32 + 465);
    g_assert_cmpint(requests_count_slower(&scene.recording, WHOLE, 20 * MS), ==, 10);
    g_assert_cmpint(requests_count_slower(&scene.recording, (struct span){S, 2 * S + 1}, 20 * MS),
                    ==, 6);
    g_assert_cmpint(requests_count_slower(&scene.recording, (struct span){S, 2 * S}, 20 * MS), ==,
                    0);
}

static void test_each_request_is_its_last_row(void)
{
    struct exchange rows[] = {
        ROW(1, 0, -1, 60, WAITING),      ROW(1, 2, 150, 151, ANSWERED),
        ROW(1, 149, -1, 190, ANSWERED), // its start is early by a tick
        ROW(2, 200, 201, 260, WAITING),  ROW(2, 200, 201, 260, UNANSWERED),
        ROW(2, 300, 300, 301, ANSWERED), ROW(3, 400, 401, 2900, WAITING),
        ROW(4, 2500, -1, 2560, WAITING), ROW(4, 2500, -1, 2900, WAITING),
    };
    g_auto(Scene) scene = {0};
    const struct requests *requests = analyse(&scene, WHOLE, NULL, 0, ROWS(rows));
    g_autoptr(GString) got = g_string_new(NULL);
    for (guint i = 0; i < requests->slow->len; i++) {
        const struct slow_request *slow = &g_array_index(requests->slow, struct slow_request, i);
        g_string_append_printf(got, "%ld-%ld %s, ", slow->span.start_ns / MS,
                               slow->span.end_ns / MS, request_outcome_names[slow->outcome]);
    }
    g_assert_cmpstr(got->str, ==,
                    "2-151 answered, 149-190 answered, 200-260 unanswered, "
                    "400-2900 waiting, 2500-2900 waiting, ");
    // The one that was read may have needed no answer.
    g_assert_cmpint(requests->latency.max_ns, ==, 400 * MS);
    g_assert_cmpint(requests->latency.p50_ns, ==, NONE);
    g_assert_cmpint(requests->servers->len, ==, 1);
}

static void test_no_requests(void)
{
    g_auto(Scene) scene = {0};
    g_assert_null(analyse(&scene, WHOLE, NULL, 0, NULL, 0));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/requests/untimed", test_untimed_requests_are_like_the_quick);
    g_test_add_func("/requests/range", test_a_range_counts_its_share);
    g_test_add_func("/requests/last-row", test_each_request_is_its_last_row);
    g_test_add_func("/requests/none", test_no_requests);
    return g_test_run();
}
