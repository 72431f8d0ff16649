#include "tools/render/pictures.h"

#include "tools/sections.h"

// Of each list, however long --top lets it be.
#define LANDMARK_ENTRIES 32
#define MOST_LANDMARKS 1000
#define MOST_LOAD_POINTS 1000

// About 3 MB of compact JSON at most.
static const struct sketch_limits report_limits = {.strips = 40, .pieces = 64000, .peaks = 3000};

static void find_landmarks(const json_t *value, GArray *landmarks)
{
    struct span span = {member_integer(value, "start_ns"), member_integer(value, "end_ns")};
    if (span.start_ns != NONE && span_length(span) > 0 && landmarks->len < MOST_LANDMARKS)
        g_array_append_val(landmarks, span);
    for (size_t i = 0; i < MIN(json_array_size(value), LANDMARK_ENTRIES); i++)
        find_landmarks(json_array_get(value, i), landmarks);
    const char *key;
    const json_t *member;
    json_object_foreach ((json_t *)value, key, member)
        find_landmarks(member, landmarks);
}

// The spans that a document's sections point to, most important first.
static GArray *landmarks_of(const json_t *document)
{
    static const char *const keys[] = {"findings", "mmu", "pauses", "convoys", "memory", "phases"};
    GArray *landmarks = g_array_new(false, false, sizeof(struct span));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        find_landmarks(json_object_get(document, keys[i]), landmarks);
    return landmarks;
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

void pictures_add(json_t *document, struct analysis *analysis)
{
    g_autoptr(GArray) landmarks = landmarks_of(document);
    json_object_set_new(document, "timeline",
                        pictures_timeline(analysis, SPAN_ALL, landmarks, report_limits));
    json_object_set_new(document, "flames", pictures_flames(analysis, landmarks));
    json_object_set_new(document, "load", load_json(document, analysis));
}

static GArray *all_landmarks(struct analysis *analysis)
{
    g_autoptr(json_t) document = sections_build(analysis, NULL);
    return landmarks_of(document);
}

static json_t *timeline_build(struct analysis *analysis)
{
    g_autoptr(GArray) landmarks = all_landmarks(analysis);
    return pictures_timeline(analysis, SPAN_ALL, landmarks, report_limits);
}

static json_t *flames_build(struct analysis *analysis)
{
    g_autoptr(GArray) landmarks = all_landmarks(analysis);
    return pictures_flames(analysis, landmarks);
}

const struct section timeline_section = {"timeline", .build = timeline_build, .on_request = true,
                                         .of_leader = true};
const struct section flames_section = {"flames", .build = flames_build, .on_request = true,
                                       .of_leader = true};
