#include "profiler/checks/traffic.h"

#include "profiler/checks/check_list.h"
#include "schema/series_names.h"

static void check_choice(GArray *checks, const char *name, const char *whose,
                         const struct traffic_choice *choice)
{
    static const char *const states[] = {
        [TRAFFIC_ABSENT] = "cannot be counted",
        [TRAFFIC_UNPROVEN] = "can be shown, but no verdict will rest on it",
        [TRAFFIC_PARTIAL] = "can be counted without some prefetches, which cannot show a neighbour",
        [TRAFFIC_SOUND] = "can be counted",
    };
    if (choice->reason)
        check_failed(checks, name, CHECK_LIMITED, choice->remedy, "%s memory traffic %s: %s.",
                     whose, states[choice->trust], choice->reason);
    else
        check_passed(checks, name, "%s memory traffic %s.", whose, states[choice->trust]);
}

static const char *remedy_for(enum agreement agreement, bool is_partial)
{
    if (agreement == AGREEMENT_BUSY)
        return "Try again while the machine is idle.";
    if (agreement == AGREEMENT_CACHED)
        return "Try again with more free memory, or on a processor with smaller caches.";
    if (agreement == AGREEMENT_UNREAD)
        return "Stop other users of the counters, and try again.";
    if (agreement == AGREEMENT_LOW && is_partial)
        return "None is needed: it lacks some prefetches, and verdicts allow for that.";
    return "If that repeats on an idle machine, do not trust 'self' or 'neighbour' here, and send "
           "this output to stallscope's maintainers.";
}

static void check_figure(GArray *checks, const struct trial_figure *figure, bool is_partial)
{
    static const char *const findings[] = {
        [AGREEMENT_AGREES] = "It agrees",
        [AGREEMENT_LOW] = "It is too low",
        [AGREEMENT_HIGH] = "It is too high",
        [AGREEMENT_SILENT] = "It opens but does not count",
        [AGREEMENT_BUSY] = "There is too much other traffic to tell",
        [AGREEMENT_CACHED] = "It is low, but the caches may have served the rest",
    };
    g_autofree char *summary =
        figure->agreement == AGREEMENT_UNREAD
            ? g_strdup("It could not be read, or never had a counter to run on.")
            : g_strdup_printf("%s: it counted %.0f MB while %.0f MB were %s (%.0f%%).",
                              findings[figure->agreement], figure->count.bytes / 1e6,
                              figure->expected_bytes / 1e6,
                              figure->phase == PHASE_STORES ? "written" : "read",
                              100 * figure->count.bytes / figure->expected_bytes);
    if (figure->agreement == AGREEMENT_AGREES)
        check_passed(checks, figure->series, "%s", summary);
    else
        check_failed(checks, figure->series, CHECK_LIMITED,
                     remedy_for(figure->agreement, is_partial), "%s", summary);
}

void check_traffic(GArray *checks, const struct traffic_trial *trial)
{
    check_choice(checks, "own-traffic", "A program's", &trial->own);
    check_choice(checks, "all-traffic", "The machine's", &trial->machine);
    for (guint i = 0; i < trial->figures->len; i++) {
        const struct trial_figure *figure = &g_array_index(trial->figures, struct trial_figure, i);
        check_figure(checks, figure,
                     trial->own.trust == TRAFFIC_PARTIAL &&
                         g_str_equal(figure->series, SERIES_TARGET_DRAM));
    }
}
