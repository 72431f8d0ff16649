#include "tools/render/pictures.h"

#include "analyzers/pictures/landmarks.h"
#include "tools/sections.h"

#define MOST_LOAD_POINTS 1000

// About 3 MB of compact JSON at most.
static const struct sketch_limits report_limits = {.strips = 40, .pieces = 64000, .peaks = 3000};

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

static json_t *timeline_build(struct analysis *analysis)
{
    g_autoptr(GArray) landmarks = landmarks_find(analysis);
    return pictures_timeline(analysis, SPAN_ALL, landmarks, report_limits);
}

static json_t *flames_build(struct analysis *analysis)
{
    g_autoptr(GArray) landmarks = landmarks_find(analysis);
    return pictures_flames(analysis, landmarks);
}

void pictures_add(json_t *document, struct analysis *analysis)
{
    json_object_set_new(document, "timeline", timeline_build(analysis));
    json_object_set_new(document, "flames", flames_build(analysis));
    json_object_set_new(document, "load", load_json(document, analysis));
}

const struct section timeline_section = {"timeline", .build = timeline_build, .on_request = true,
                                         .of_leader = true};
const struct section flames_section = {"flames", .build = flames_build, .on_request = true,
                                       .of_leader = true};
