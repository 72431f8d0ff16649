#include "tools/render/pictures.h"

#include "analyzers/pictures/landmarks.h"
#include "analyzers/service.h"
#include "tools/sections.h"

#define MOST_LOAD_POINTS 1000
#define MOST_LATENCY_POINTS 3600
// Of one recording's JSON. With the page's own parts it stays under 10 MB.
#define MOST_BYTES 9000000

static struct sketch_limits thread_limits(double scale)
{
    return (struct sketch_limits){.strips = 1000 * scale, .pieces = 100000 * scale};
}

static struct flames_limits flames_limits(double scale)
{
    return (struct flames_limits){120000 * scale, {60000 * scale, .name_bytes = 800000 * scale}};
}

// The section `load`, thinned evenly; null unless it has a knee.
static json_t *load_json(const json_t *document, struct analysis *analysis)
{
    if (!json_is_object(json_object_get(document, "knee")))
        return json_null();
    json_t *load = sections_build_one(analysis, "load"), *kept = json_array();
    const json_t *points = json_object_get(load, "points");
    for (size_t i = 0; i < json_array_size(points);
         i += json_array_size(points) / MOST_LOAD_POINTS + 1)
        json_array_append(kept, json_array_get(points, i));
    json_object_set_new(load, "points", kept);
    return load;
}

static void add_scaled(json_t *document, struct analysis *analysis, const GArray *landmarks,
                       double scale)
{
    struct analysis *subject = analysis->service->subject;
    json_t *timeline = pictures_threads(analysis, SPAN_ALL, landmarks, thread_limits(scale));
    json_object_set_new(document, "timeline", timeline);
    const json_t *threads = json_object_get(timeline, "threads");
    g_autoptr(GArray) owners = g_array_new(false, false, sizeof(uint32_t));
    for (size_t i = 0; i < json_array_size(threads); i++)
        g_array_append_vals(owners, &(uint32_t){member_integer(json_array_get(threads, i), "id")},
                            1);
    g_autoptr(Flames) flames = flames_new(subject, owners, landmarks, flames_limits(scale));
    json_object_set_new(document, "flames",
                        flames ? pictures_flame_marks(subject->recording, flames) : json_null());
    // A log has nothing else to spend the room on.
    json_object_set_new(timeline, "pauses",
                        pictures_pauses(subject, member_integer(timeline, "start_ns"), landmarks,
                                        (flames ? 40000 : 300000) * scale));
    pictures_add_spikes(document, analysis, MOST_LATENCY_POINTS, scale);
}

void pictures_add(json_t *document, struct analysis *analysis)
{
    json_object_set_new(document, "load", load_json(document, analysis));
    g_autoptr(GArray) landmarks = landmarks_find(analysis);
    // The limits are seldom all reached at once. Where they are, they are lowered together.
    for (int tenths = 10; tenths > 0; tenths = tenths * 7 / 10) {
        add_scaled(document, analysis, landmarks, tenths / 10.0);
        if (json_dumpb(document, NULL, 0, JSON_COMPACT | JSON_ENSURE_ASCII) <= MOST_BYTES)
            return;
    }
}

static json_t *timeline_build(struct analysis *analysis)
{
    g_autoptr(GArray) landmarks = landmarks_find(analysis);
    return pictures_timeline(analysis, SPAN_ALL, landmarks,
                             (struct timeline_limits){thread_limits(1), .pauses = 3000});
}

static json_t *flames_build(struct analysis *analysis)
{
    struct analysis *subject = analysis->service->subject;
    g_autoptr(GArray) landmarks = landmarks_find(analysis);
    g_autoptr(GArray) no_owners = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(Flames) flames = flames_new(subject, no_owners, landmarks, flames_limits(1));
    return flames ? pictures_flame_slices(subject->recording, flames, timeline_of(subject)->span,
                                          landmarks)
                  : json_null();
}

const struct section timeline_section = {"timeline", .build = timeline_build, .on_request = true,
                                         .of_leader = true};
const struct section flames_section = {"flames", .build = flames_build, .on_request = true,
                                       .of_leader = true};
