#include "analyzers/pictures/peaks.h"
#include "analyzers/pictures/sketch.h"
#include "analyzers/pictures/slices.h"

enum { LANES = 3, SEGMENTS = 30000 };

// Three lanes of random segments, of which the second never stalls, and a stop every 10 µs.
struct scene {
    struct timeline timeline;
    struct lane lanes[LANES];
    int64_t kind_ns[LANES][KIND_COUNT];
    GArray *landmarks;
};

static void scene_set_up(struct scene *scene, const void *unused G_GNUC_UNUSED)
{
    static const enum kind kinds[] = {KIND_WORKING, KIND_IDLE, KIND_ASSIST, KIND_LOCK};
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    struct timeline *timeline = &scene->timeline;
    *timeline = (struct timeline){.lanes = scene->lanes,
                                  .lane_count = LANES,
                                  .stopped = spans_new(),
                                  .stops = g_array_new(false, false, sizeof(struct stop))};
    for (uint32_t lane = 0; lane < LANES; lane++) {
        GArray *segments = g_array_new(false, false, sizeof(struct segment));
        scene->lanes[lane] =
            (struct lane){lane + 1, SPAN_ALL, segments, .stopped = timeline->stopped};
        int64_t time_ns = 0;
        for (int i = 0; i < SEGMENTS; i++) {
            int64_t length_ns = g_rand_int_range(random, 1, i % 5000 ? 1000 : 1000000);
            enum kind kind = kinds[g_rand_int_range(random, 0, lane == 1 ? 2 : 4)];
            struct segment segment = {time_ns, time_ns + length_ns, .kinds = KIND_BIT(kind),
                                      .kind = kind};
            g_array_append_val(segments, segment);
            scene->kind_ns[lane][kind] += length_ns;
            time_ns += length_ns + (i % 7 ? 0 : 50);
        }
        timeline->span.end_ns = MAX(timeline->span.end_ns, time_ns);
    }
    for (int64_t i = 0; i < 1000; i++) {
        struct stop stop = {i * 10000, i * 10000 + (i == 321 ? 9000 : 100)};
        g_array_append_val(timeline->stops, stop);
    }
    scene->landmarks = spans_new();
    g_array_append_vals(scene->landmarks, &(struct span){5000000, 5010000}, 1);
}

static void scene_tear_down(struct scene *scene, const void *unused G_GNUC_UNUSED)
{
    for (size_t lane = 0; lane < LANES; lane++)
        g_array_unref(scene->lanes[lane].segments);
    g_array_unref(scene->timeline.stops);
    g_array_unref(scene->timeline.stopped);
    g_array_unref(scene->landmarks);
}

static struct sketch *sketch_of(struct scene *scene, struct sketch_limits limits)
{
    return sketch_new(&scene->timeline, scene->timeline.span, scene->landmarks, limits);
}

static void test_time_is_kept(struct scene *scene, const void *unused G_GNUC_UNUSED)
{
    static const size_t limits[] = {300, 5000, (size_t)LANES * SEGMENTS};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        g_autoptr(Sketch) sketch = sketch_of(scene, (struct sketch_limits){LANES, limits[i]});
        size_t count = 0, mixed = 0;
        for (size_t lane = 0; lane < LANES; lane++) {
            const GArray *pieces = g_array_index(sketch->strips, struct strip, lane).pieces;
            int64_t kind_ns[KIND_COUNT] = {0}, end_ns = 0;
            for (size_t at = 0; at < pieces->len; at++) {
                const struct piece *piece = &g_array_index(pieces, struct piece, at);
                g_assert_cmpint(piece->span.start_ns, >=, end_ns);
                end_ns = piece->span.end_ns;
                for (enum kind kind = 0; kind < KIND_COUNT; kind++)
                    kind_ns[kind] += piece->kind_ns[kind];
                mixed += piece->kind_ns[KIND_WORKING] && piece->kind_ns[KIND_IDLE];
            }
            g_assert_cmpmem(kind_ns, sizeof kind_ns, scene->kind_ns[lane], sizeof kind_ns);
            count += pieces->len;
        }
        g_assert_cmpuint(count, <=, limits[i]);
        g_assert_cmpuint(count, >, limits[i] / 3);
        g_assert_cmpint(mixed == 0, ==, limits[i] == (size_t)LANES * SEGMENTS);
    }
}

static void test_detail_at_landmarks(struct scene *scene, const void *unused G_GNUC_UNUSED)
{
    g_autoptr(Sketch) sketch = sketch_of(scene, (struct sketch_limits){LANES, 600});
    const GArray *pieces = g_array_index(sketch->strips, struct strip, 0).pieces;
    size_t inside = 0;
    for (size_t i = 0; i < pieces->len; i++)
        inside += span_contains(g_array_index(scene->landmarks, struct span, 0),
                                g_array_index(pieces, struct piece, i).span.start_ns);
    // Evenly spread, 200 pieces would each be ten times as long as the landmark.
    g_assert_cmpuint(inside, >=, 6);
}

static void test_choice(struct scene *scene, const void *unused G_GNUC_UNUSED)
{
    g_autoptr(Sketch) sketch = sketch_of(scene, (struct sketch_limits){2, 300});
    g_assert_cmpuint(sketch->thread_count, ==, LANES);
    g_assert_cmpuint(sketch->strips->len, ==, 2);
    g_assert_cmpuint(g_array_index(sketch->strips, struct strip, 0).thread_id, ==, 1);
    g_assert_cmpuint(g_array_index(sketch->strips, struct strip, 1).thread_id, ==, 3);
}

static void test_peaks(struct scene *scene, const void *unused G_GNUC_UNUSED)
{
    g_autoptr(GArray) peaks = peaks_find(scene->timeline.stops, SPAN_ALL, scene->landmarks, 50);
    size_t pauses = 0, longest = 0, alone = 0;
    for (size_t i = 0; i < peaks->len; i++) {
        struct peak peak = g_array_index(peaks, struct peak, i);
        pauses += peak.count;
        longest += peak.stop->start_ns == 3210000;
        alone += peak.count == 1 && 4990000 <= peak.hull.start_ns && peak.hull.end_ns <= 5020000;
    }
    g_assert_cmpuint(peaks->len, <=, 50);
    g_assert_cmpuint(pauses, ==, 1000);
    g_assert_cmpuint(longest, ==, 1);
    g_assert_cmpuint(alone, ==, 3);
}

static void test_a_later_thread_is_left_out(struct scene *scene, const void *unused G_GNUC_UNUSED)
{
    GArray *later = g_array_remove_range(scene->lanes[2].segments, 0, SEGMENTS / 2);
    struct span before = {0, g_array_index(later, struct segment, 0).start_ns};
    g_autoptr(Sketch) sketch =
        sketch_new(&scene->timeline, before, scene->landmarks, (struct sketch_limits){LANES, 300});
    g_assert_cmpuint(sketch->thread_count, ==, LANES - 1);
}

static void test_slices(void)
{
    g_autoptr(GArray) landmarks = spans_new();
    g_array_append_vals(landmarks, (struct span[]){{17, 25}, {-5, 11}, {99, 200}}, 3);
    g_autoptr(GArray) edges = slices_even((struct span){10, 40}, 2, landmarks);
    static const int64_t want[] = {10, 11, 17, 25, 40};
    g_assert_cmpmem(edges->data, edges->len * sizeof *want, want, sizeof want);
    static const int64_t finds[][2] = {{0, 0}, {10, 0}, {11, 1}, {24, 2}, {25, 3}, {40, 3}};
    for (size_t i = 0; i < G_N_ELEMENTS(finds); i++)
        g_assert_cmpuint(slices_find(edges, finds[i][0]), ==, finds[i][1]);

    g_autoptr(GArray) tiny = slices_focused((struct span){10, 13}, 1000, landmarks);
    g_assert_cmpuint(tiny->len, ==, 4);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sketch/slices", test_slices);
    g_test_add("/sketch/time-is-kept", struct scene, NULL, scene_set_up, test_time_is_kept,
               scene_tear_down);
    g_test_add("/sketch/detail-at-landmarks", struct scene, NULL, scene_set_up,
               test_detail_at_landmarks, scene_tear_down);
    g_test_add("/sketch/choice", struct scene, NULL, scene_set_up, test_choice, scene_tear_down);
    g_test_add("/sketch/peaks", struct scene, NULL, scene_set_up, test_peaks, scene_tear_down);
    g_test_add("/sketch/later-thread", struct scene, NULL, scene_set_up,
               test_a_later_thread_is_left_out, scene_tear_down);
    return g_test_run();
}
