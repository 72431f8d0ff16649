#include "profiler/events/event_name.h"

#include "profiler/spelling.h"

#include <perfmon/pfmlib.h>

enum { SUGGESTIONS = 4, LONGEST_COMPARED = 128 };

// pfm_perf_encode_arg_t. Its header brings a copy of perf_event.h that clashes with the kernel's.
struct pfm_perf_request {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

// Returns libpfm4's status.
static int encode_by_libpfm(const char *sysfs, const char *name, GArray *events)
{
    // libpfm4 writes as much of an attr as it knows, which may be more than our header does.
    union {
        struct perf_event_attr attr;
        char room[512];
    } result = {.room = {0}};
    struct pfm_perf_request request = {.attr = &result.attr, .size = sizeof request};
    int status = pfm_initialize();
    if (status == PFM_SUCCESS)
        status = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
    if (status != PFM_SUCCESS)
        return status;
    struct pmu_event event = {.attr = {.type = result.attr.type,
                                       .config = result.attr.config,
                                       .config1 = result.attr.config1,
                                       .config2 = result.attr.config2,
                                       .exclude_user = result.attr.exclude_user,
                                       .exclude_kernel = result.attr.exclude_kernel},
                              .scale = 1,
                              .cpu = -1};
    if (event.attr.type == PERF_TYPE_SOFTWARE && event.attr.config <= PERF_COUNT_SW_TASK_CLOCK)
        g_strlcpy(event.unit, "ns", sizeof event.unit);
    pmu_place(sysfs, event, events);
    return status;
}

// The kernel's own events that libpfm4 4.13 has no name for.
static bool encode_software(const char *name, GArray *events)
{
    struct pmu_event event = {.attr.type = PERF_TYPE_SOFTWARE, .scale = 1, .cpu = -1};
    if (g_str_equal(name, "alignment-faults"))
        event.attr.config = PERF_COUNT_SW_ALIGNMENT_FAULTS;
    else if (g_str_equal(name, "emulation-faults"))
        event.attr.config = PERF_COUNT_SW_EMULATION_FAULTS;
    else if (g_str_equal(name, "dummy"))
        event.attr.config = PERF_COUNT_SW_DUMMY;
    else
        return false;
    g_array_append_val(events, event);
    return true;
}

static bool encode_bare_alias(const char *sysfs, const char *name, GArray *events)
{
    g_autoptr(GPtrArray) pmus = pmu_list(sysfs);
    for (guint i = 0; i < pmus->len; i++) {
        g_autoptr(GPtrArray) aliases = pmu_aliases(sysfs, pmus->pdata[i]);
        if (g_ptr_array_find_with_equal_func(aliases, name, g_str_equal, NULL))
            pmu_encode(sysfs, pmus->pdata[i], name, events, NULL);
    }
    return events->len > 0;
}

static GPtrArray *known_names(const char *sysfs)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    pfm_initialize();
    for (pfm_pmu_t pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; pmu++) {
        pfm_pmu_info_t about = {.size = sizeof about};
        if (pfm_get_pmu_info(pmu, &about) != PFM_SUCCESS || !about.is_present)
            continue;
        for (int i = about.first_event; i >= 0; i = pfm_get_event_next(i)) {
            pfm_event_info_t event = {.size = sizeof event};
            if (pfm_get_event_info(i, PFM_OS_NONE, &event) == PFM_SUCCESS)
                g_ptr_array_add(names, about.type == PFM_PMU_TYPE_OS_GENERIC
                                           ? g_ascii_strdown(event.name, -1)
                                           : g_strdup(event.name));
        }
    }
    g_autoptr(GPtrArray) pmus = pmu_list(sysfs);
    for (guint i = 0; i < pmus->len; i++) {
        g_autoptr(GPtrArray) aliases = pmu_aliases(sysfs, pmus->pdata[i]);
        for (guint n = 0; n < aliases->len; n++)
            g_ptr_array_add(names, g_strjoin("/", pmus->pdata[i], aliases->pdata[n], "", NULL));
    }
    return names;
}

static int compare_likeness(gconstpointer left, gconstpointer right, gpointer word)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    int order = (int)spelling_distance_to_part(word, a) - (int)spelling_distance_to_part(word, b);
    return order ? order : (int)strlen(a) - (int)strlen(b);
}

static char *suggestions(const char *sysfs, const char *name)
{
    g_autofree char *word = g_strndup(name, LONGEST_COMPARED);
    g_autoptr(GPtrArray) names = known_names(sysfs);
    g_ptr_array_sort_with_data(names, compare_likeness, word);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, SUGGESTIONS); i++)
        if (3 * spelling_distance_to_part(word, names->pdata[i]) <= strlen(word))
            g_string_append_printf(text, "%s%s", i ? ", " : "did you mean ",
                                   (char *)names->pdata[i]);
    g_string_append(text, text->len ? "?" : "try a name such as cycles, page-faults or msr/tsc/");
    return g_string_free(text, false);
}

GArray *event_name_encode(const char *sysfs, const char *name, GError **error)
{
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(struct pmu_event));
    g_auto(GStrv) parts = g_strsplit(name, "/", 4);
    g_autoptr(GError) cause = NULL;
    if (g_strv_length(parts) == 3 && *parts[1] && !*parts[2]) {
        if (pmu_encode(sysfs, parts[0], parts[1], events, &cause))
            return g_steal_pointer(&events);
    } else {
        int status = encode_by_libpfm(sysfs, name, events);
        if (status == PFM_SUCCESS || encode_software(name, events) ||
            encode_bare_alias(sysfs, name, events))
            return g_steal_pointer(&events);
        if (status != PFM_ERR_NOTFOUND)
            g_set_error_literal(&cause, STALL_ERROR, STALL_ERROR_USAGE, pfm_strerror(status));
    }
    g_autofree char *hint = suggestions(sysfs, name);
    g_set_error(error, STALL_ERROR, STALL_ERROR_USAGE, "unknown event '%s'%s%s; %s", name,
                cause ? ": " : "", cause ? cause->message : "", hint);
    return NULL;
}

void event_name_split(const char *list, GPtrArray *names)
{
    bool between_slashes = false;
    for (const char *start = list, *at = list;; at++) {
        between_slashes ^= *at == '/';
        if (*at && (*at != ',' || between_slashes))
            continue;
        g_autofree char *name = g_strndup(start, (size_t)(at - start));
        if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&name));
        if (!*at)
            return;
        start = at + 1;
    }
}
