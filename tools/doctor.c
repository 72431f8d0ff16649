// stallscope doctor: what a recording made here would have, and how to get the rest.
#include "profiler/checks/checks.h"
#include "profiler/checks/traffic.h"
#include "profiler/target/search.h"
#include "tools/doctor_memory.h"
#include "tools/render/text.h"
#include "tools/render/values.h"
#include "tools/target_options.h"

#include <inttypes.h>
#include <unistd.h>

#define FOUND_LIMIT 8 // processes examined, of those that a name, a cgroup or a unit has

static json_t *checks_json(const GArray *checks)
{
    json_t *list = json_array();
    for (guint i = 0; i < checks->len; i++) {
        const struct check *check = &g_array_index(checks, struct check, i);
        json_array_append_new(list, json_pack("{s:s, s:s, s:o, s:o}", "name", check->name,
                                              "outcome", check_outcome_names[check->outcome],
                                              "summary", value_text(check->summary), "remedy",
                                              value_text(check->remedy)));
    }
    return list;
}

static enum check_outcome worst_of(const GArray *checks)
{
    enum check_outcome worst = CHECK_WORKS;
    for (guint i = 0; i < checks->len; i++)
        worst = MAX(worst, g_array_index(checks, struct check, i).outcome);
    return worst;
}

static void print_checks(struct text *text, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *check = json_array_get(list, i);
        const char *remedy = member_text(check, "remedy");
        g_autofree char *lead = g_strdup_printf("  %-8s %-14s", member_text(check, "outcome"),
                                                member_text(check, "name"));
        text_paragraph(text, remedy ? STYLE_ALERT : STYLE_PLAIN, lead, "%s",
                       member_text(check, "summary"));
        g_autofree char *indent = g_strdup_printf("%*s", (int)strlen(lead), "remedy: ");
        if (remedy)
            text_paragraph(text, STYLE_PLAIN, indent, "%s", remedy);
    }
}

static void print_text(const json_t *result)
{
    static const char *const verdicts[] = {
        [CHECK_WORKS] = "stallscope can record everything here.",
        [CHECK_LIMITED] = "stallscope can record here, with the limits below.",
        [CHECK_BLOCKED] = "stallscope cannot record until what is blocked below is put right.",
    };
    struct text text = text_for(stdout);
    text_paragraph(&text, STYLE_STRONG, "", "%s",
                   verdicts[names_find(check_outcome_names, member_text(result, "outcome"))]);
    text_heading(&text, "This machine, as user %" PRId64, member_integer(result, "uid"));
    print_checks(&text, json_object_get(result, "machine"));
    const json_t *processes = json_object_get(result, "processes");
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        text_heading(&text, "Process %" PRId64, member_integer(process, "pid"));
        print_checks(&text, json_object_get(process, "checks"));
    }
    const json_t *memory = json_object_get(result, "memory");
    if (json_is_object(memory))
        doctor_memory_print(&text, memory);
}

// The pids (pid_t) that were given; or the oldest that match, less the children of others that do.
static GArray *choose_pids(const struct selector *selector, GError **error)
{
    g_autoptr(Search) search = search_new(selector, error);
    if (!search)
        return NULL;
    g_autoptr(GArray) pids = search_list(search);
    if (selector->kind == SELECT_PIDS)
        return g_steal_pointer(&pids);
    g_autoptr(GArray) matches = search_confirm(search, pids);
    g_autoptr(GHashTable) older = g_hash_table_new(NULL, NULL);
    g_array_set_size(pids, 0);
    for (guint i = 0; i < matches->len && pids->len < FOUND_LIMIT; i++) {
        const struct match *match = &g_array_index(matches, struct match, i);
        if (!g_hash_table_contains(older, GINT_TO_POINTER(match->stat.parent)))
            g_array_append_val(pids, match->pid);
        g_hash_table_add(older, GINT_TO_POINTER(match->pid));
    }
    return pids->len > 0 || search_fail(search, error) ? g_steal_pointer(&pids) : NULL;
}

static bool examine(const struct selector *selector, json_t *processes, enum check_outcome *worst,
                    GError **error)
{
    g_autoptr(GArray) pids = choose_pids(selector, error);
    for (guint i = 0; pids && i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        g_autoptr(GArray) checks = checks_of_process(pid, error);
        if (!checks)
            return false;
        *worst = MAX(*worst, worst_of(checks));
        json_array_append_new(processes,
                              json_pack("{s:i, s:o}", "pid", pid, "checks", checks_json(checks)));
    }
    return pids;
}

// Adds the checks of traffic to `machine`. With `streams`, it also sets `memory` to their figures.
static bool examine_traffic(GArray *machine, bool streams, json_t **memory, GError **error)
{
    // An earlier check has then said why nothing can be counted.
    if (!streams && (worst_of(machine) == CHECK_BLOCKED || pmu_core_kinds(pmu_sysfs()) == 0))
        return true;
    g_autoptr(TrafficTrial) trial = traffic_trial_open(pmu_sysfs());
    if (streams && !traffic_trial_run(trial, error))
        return false;
    check_traffic(machine, trial);
    *memory = streams ? doctor_memory_json(trial) : NULL;
    return true;
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(TargetOptions) target = {0};
    g_autofree char *format_text = NULL;
    gboolean streams = false;
    const GOptionEntry entries[] = {
        TARGET_OPTION_ENTRIES(target),
        {"memory", 0, 0, G_OPTION_ARG_NONE, &streams,
         "Test the counters of memory traffic against a stream of known size"},
        FORMAT_OPTION_ENTRY(format_text),
        {0},
    };
    bool as_json;
    if (!command_parse(&doctor_command, entries, &argc, &argv, error) ||
        !target_options_parse(&target, error) || !command_format(format_text, &as_json, error))
        return EXIT_USAGE;
    if (argc > 1) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_USAGE,
                    "doctor takes no argument such as '%s'; name a process with -p PID", argv[1]);
        return EXIT_USAGE;
    }

    g_autoptr(json_t) processes = json_array();
    enum check_outcome worst = CHECK_WORKS;
    if (target.selector.kind != SELECT_NONE && !examine(&target.selector, processes, &worst, error))
        return 1;
    g_autoptr(GArray) machine = checks_of_machine();
    g_autoptr(json_t) memory = NULL;
    if (!examine_traffic(machine, streams, &memory, error))
        return 1;
    worst = MAX(worst, worst_of(machine));
    const json_t *first = json_array_get(processes, 0);
    g_autoptr(json_t) result =
        json_pack("{s:s, s:o, s:O?, s:o, s:O?, s:O, s:O?}", "outcome", check_outcome_names[worst],
                  "uid", value_integer(geteuid()), "pid", json_object_get(first, "pid"), "machine",
                  checks_json(machine), "process", json_object_get(first, "checks"), "processes",
                  processes, "memory", memory);
    if (as_json)
        value_print(result);
    else
        print_text(result);
    return 0;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what can be recorded here, and how to get the rest",
    .arguments = "",
    .examples = "  stallscope doctor\n"
                "  sudo stallscope doctor -p 4121\n"
                "  sudo stallscope doctor --memory\n",
    .run = run,
};
