#include "analyzers/mmu/windows.h"
#include "analyzers/mmu/worst_window.h"
#include "analyzers/pauses/attribution.h"
#include "tools/sections.h"

#include <math.h>

enum { MOST_TAKERS = 10 };

static json_t *build_window(struct analysis *analysis, const struct curve *curve,
                            const struct lane *lane, struct window window)
{
    const struct recording *recording = analysis->recording;
    struct takers takers = worst_window_takers(analysis, curve, lane, window);
    g_autoptr(GArray) list = takers.list;
    g_autoptr(Tally) by_kind = tally_new();
    json_t *kinds = json_array(), *symbols = json_array();
    for (enum kind kind = 0; kind <= TAKER_UNKNOWN; kind++)
        if (takers.kind_ns[kind] > 0)
            tally_add(by_kind, kind, takers.kind_ns[kind]);
    g_autoptr(GArray) shares = tally_shares(by_kind);
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        json_array_append_new(kinds, json_pack("{ss so}", "kind", taker_kind_name(share.id), "ns",
                                               value_integer(share.ns)));
    }
    for (size_t i = 0; i < MIN(analysis_top(analysis, list->len), MOST_TAKERS); i++) {
        struct taker taker = g_array_index(list, struct taker, i);
        json_array_append_new(
            symbols, json_pack("{so ss so}", "symbol",
                               value_text(charge_symbol_name(recording, taker.symbol_id)), "kind",
                               taker_kind_name(taker.kind), "ns", value_integer(taker.ns)));
    }
    return json_pack("{so so so so so so}", "start_ns", value_integer(window.span.start_ns),
                     "end_ns", value_integer(window.span.end_ns), "utilization",
                     value_real(window.utilization), "tid",
                     value_integer(lane ? recording->threads[lane->thread_id].tid : NONE), "kinds",
                     kinds, "symbols", symbols);
}

static json_t *build_points(struct analysis *analysis, const struct curve *curve,
                            const GArray *windows)
{
    json_t *points = json_array();
    for (guint i = 0; i < windows->len; i++) {
        const struct measured *measured = &g_array_index(windows, struct measured, i);
        const struct mmu *mmu = &measured->point.mmu;
        json_t *worst = json_array();
        for (size_t j = 0; j < mmu->worst_count && mmu->worst[j].utilization < 1; j++)
            json_array_append_new(
                worst, build_window(analysis, curve, measured->point.lanes[j], mmu->worst[j]));
        json_array_append_new(
            points,
            json_pack("{so so so so so so so so}", "window_ns", value_integer(measured->window_ns),
                      "mmu", value_real(mmu->worst[0].utilization), "worst_start_ns",
                      value_integer(mmu->worst[0].span.start_ns), "measured_ns",
                      value_integer(span_length(mmu->worst[0].span)), "p999",
                      value_real(mmu->quantiles[0]), "p99", value_real(mmu->quantiles[1]), "p95",
                      value_real(mmu->quantiles[2]), "worst", worst));
    }
    return points;
}

static json_t *build(struct analysis *analysis)
{
    json_t *curves = json_array();
    for (enum curve_id id = 0; id < CURVE_COUNT; id++) {
        const struct curve *curve = curve_of(analysis, id);
        if (!curve)
            continue;
        json_t *kinds = json_array();
        for (enum kind kind = 0; kind < KIND_COUNT; kind++)
            if (curve->kinds & KIND_BIT(kind))
                json_array_append_new(kinds, json_string(kind_names[kind]));
        const GArray *windows = windows_of(analysis, id);
        bool is_stw_again = id != CURVE_STW && windows == windows_of(analysis, CURVE_STW);
        json_t *points = is_stw_again
                             ? json_incref(json_object_get(json_array_get(curves, 0), "points"))
                             : build_points(analysis, curve, windows);
        // Where only one kind of pause is known, the other curves may tell nothing new.
        bool repeats = id != CURVE_CUSTOM && json_array_size(kinds) == 1 &&
                       json_equal(points, json_object_get(json_array_get(curves, 0), "points"));
        json_array_append_new(curves, json_pack("{ss ss so so sb so}", "name", curve_names[id],
                                                "evidence", evidence_names[curve->known.evidence],
                                                "kinds", kinds, "covered_ns",
                                                value_integer(spans_length(curve->known.covered)),
                                                "repeats", repeats, "points", points));
    }
    return json_pack("{so}", "curves", curves);
}

// NULL if the curve has no such point.
static const json_t *point_at(const json_t *curve, int64_t window_ns)
{
    const json_t *points = json_object_get(curve, "points");
    for (size_t i = 0; i < json_array_size(points); i++)
        if (member_integer(json_array_get(points, i), "window_ns") == window_ns)
            return json_array_get(points, i);
    return NULL;
}

// Every curve's windows; of the default ones, in a short report, the powers of ten from 1 ms,
// and 50 ms, where sampled curves begin.
static GArray *table_windows(const struct text *text, const json_t *curves)
{
    GArray *windows = g_array_new(false, false, sizeof(int64_t));
    for (size_t i = 0; i < json_array_size(curves); i++) {
        const json_t *points = json_object_get(json_array_get(curves, i), "points");
        for (size_t j = 0; j < json_array_size(points); j++) {
            int64_t window_ns = member_integer(json_array_get(points, j), "window_ns");
            if (!g_array_binary_search(windows, &window_ns, time_compare, NULL)) {
                g_array_append_val(windows, window_ns);
                g_array_sort(windows, time_compare);
            }
        }
    }
    for (guint i = windows->len; !text->all_windows && windows->len > 3 && i-- > 0;) {
        int64_t window_ns = g_array_index(windows, int64_t, i), digits = window_ns;
        while (digits % 10 == 0)
            digits /= 10;
        if ((digits != 1 && window_ns != 50 * NS_PER_MS) || window_ns < NS_PER_MS)
            g_array_remove_index(windows, i);
    }
    return windows;
}

static bool is_shown(const json_t *curves, size_t i)
{
    return !json_is_true(json_object_get(json_array_get(curves, i), "repeats"));
}

static void print_curve(struct text *text, const json_t *curve, const int64_t *windows,
                        size_t count)
{
    static const char *const figures[][2] = {
        {"mmu", NULL}, {"p999", "  p99.9"}, {"p99", "  p99"}, {"p95", "  p95"}};
    for (size_t row = 0; row < (text->rows == SIZE_MAX ? G_N_ELEMENTS(figures) : 1); row++) {
        g_autoptr(GString) line = g_string_new(NULL);
        g_string_printf(line, "%-12s", row ? figures[row][1] : member_text(curve, "name"));
        for (size_t i = 0; i < count; i++) {
            double value = member_real(point_at(curve, windows[i]), figures[row][0]);
            g_string_append_printf(line, " %6s", isnan(value) ? "-" : words_percent(value).text);
        }
        if (row == 0)
            g_string_append_printf(line, "   %s", member_text(curve, "evidence"));
        text_row(text, row ? STYLE_FAINT : STYLE_PLAIN, "%s", line->str);
    }
}

static void print_table(struct text *text, const json_t *curves, const GArray *windows)
{
    guint columns = MAX((text->width - 24) / 7, 2);
    for (guint first = 0; first < windows->len; first += columns) {
        const int64_t *some = &g_array_index(windows, int64_t, first);
        size_t count = MIN(columns, windows->len - first);
        g_autoptr(GString) line = g_string_new("window      ");
        for (size_t i = 0; i < count; i++)
            g_string_append_printf(line, " %6s", words_window(some[i]).text);
        text_row(text, STYLE_FAINT, "%s", line->str);
        for (size_t i = 0; i < json_array_size(curves); i++)
            if (is_shown(curves, i))
                print_curve(text, json_array_get(curves, i), some, count);
    }
}

static void print_window(struct text *text, const json_t *window)
{
    int64_t start_ns = member_integer(window, "start_ns");
    g_autofree char *lead =
        g_strdup_printf("  %9s %5s  ", words_instant(text->clock, start_ns).text,
                        words_percent(member_real(window, "utilization")).text);
    const json_t *kinds = json_object_get(window, "kinds");
    const json_t *symbols = json_object_get(window, "symbols");
    int64_t length_ns = member_integer(window, "end_ns") - start_ns;
    for (size_t i = 0; i < json_array_size(kinds); i++) {
        const json_t *kind = json_array_get(kinds, i);
        int64_t kind_ns = member_integer(kind, "ns");
        if (i > 0 && kind_ns < length_ns / 20)
            break;
        g_autoptr(GString) line = g_string_new(NULL);
        for (size_t j = 0, named = 0; j < json_array_size(symbols) && named < 2; j++) {
            const json_t *symbol = json_array_get(symbols, j);
            double share = (double)member_integer(symbol, "ns") / kind_ns;
            if (g_str_equal(member_text(symbol, "kind"), member_text(kind, "kind")) &&
                (named == 0 || share >= 0.1))
                g_string_append_printf(line, "%s%s (%s)", named++ ? ", " : "  ",
                                       member_text(symbol, "symbol"), words_percent(share).text);
        }
        text_row(text, STYLE_PLAIN, "%*s%-10s %8s%s", (int)strlen(lead), i ? "" : lead,
                 member_text(kind, "kind"), words_duration(kind_ns).text, line->str);
    }
}

// The point that tells most: the longest window in which half was lost, else the shortest one.
static const json_t *telling_point(const json_t *curve, const GArray *windows)
{
    const json_t *chosen = NULL;
    for (guint i = 0; i < windows->len; i++) {
        const json_t *point = point_at(curve, g_array_index(windows, int64_t, i));
        bool several_fit =
            member_integer(point, "window_ns") <= member_integer(curve, "covered_ns") / 4;
        if (point && (!chosen || (several_fit && member_real(point, "mmu") <= 0.5)))
            chosen = point;
    }
    return chosen;
}

static void print_worst(struct text *text, const json_t *curve, const GArray *windows)
{
    const json_t *point = telling_point(curve, windows);
    const json_t *worst = json_object_get(point, "worst");
    if (json_array_size(worst) == 0 || (text->rows != SIZE_MAX && member_real(point, "mmu") > 0.9))
        return;
    text_heading(text, "The worst windows of %s on the %s curve, and what took the time",
                 words_window(member_integer(point, "window_ns")).text, member_text(curve, "name"));
    for (size_t i = 0; i < json_array_size(worst); i++)
        print_window(text, json_array_get(worst, i));
}

static void print(struct text *text, const json_t *mmu)
{
    const json_t *curves = json_object_get(mmu, "curves");
    g_autoptr(GArray) windows = table_windows(text, curves);
    if (windows->len == 0)
        return;
    text_heading(text, "Utilization in the worst window of each length (MMU)");
    print_table(text, curves, windows);

    // A short report explains one curve: the user's own, else the one that counts most kinds.
    const json_t *fullest = NULL;
    for (size_t i = 0; i < json_array_size(curves); i++) {
        const json_t *curve = json_array_get(curves, i);
        if (text->rows == SIZE_MAX && is_shown(curves, i))
            print_worst(text, curve, windows);
        else if (telling_point(curve, windows) &&
                 (g_str_equal(member_text(curve, "name"), curve_names[CURVE_CUSTOM]) ||
                  json_array_size(json_object_get(curve, "kinds")) >
                      json_array_size(json_object_get(fullest, "kinds"))))
            fullest = curve;
    }
    if (fullest && text->rows != SIZE_MAX)
        print_worst(text, fullest, windows);
}

const struct section mmu_section = {
    .name = "mmu", .build = build, .print = print, .of_leader = true};
