// stallscope plot: a picture of one or more recordings.
#include "analyzers/mmu/worst_window.h"
#include "tools/command.h"
#include "tools/input.h"
#include "tools/label.h"
#include "tools/output.h"
#include "tools/progress.h"
#include "tools/render/pictures.h"
#include "tools/render/plot/plots.h"
#include "tools/sections.h"

#define SHORTEST_WINDOW_NS NS_PER_US
#define SHEET_GAP 14

// A few entries for each point of the page's width.
static const struct timeline_limits pauses_limits = {.pauses = 2400};
static const struct timeline_limits timeline_limits = {{.strips = 40, .pieces = 8000}, 1200};
#define LATENCY_POINTS 600

static const struct plot *const plots[] = {&mmu_plot,      &pauses_plot, &spikes_plot,
                                           &timeline_plot, &memory_plot, &knee_plot};

struct request {
    const struct plot *plot;
    struct input_options range;
    char **curves;     // NULL for all
    int64_t window_ns; // NONE if not given
    GArray *sheets;    // struct sheet
};

static void sheet_clear(void *data)
{
    struct sheet *sheet = data;
    g_free(sheet->label);
    json_decref(sheet->document);
}

static void request_clear(struct request *request)
{
    input_options_clear(&request->range);
    g_strfreev(request->curves);
    g_array_unref(request->sheets);
}
typedef struct request Request;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

// Close enough for a smooth curve, with each of analyze's 1, 2 and 5 among them.
static GArray *dense_windows(int64_t length_ns)
{
    static const int hundredths[] = {100, 115, 130, 150, 175, 200, 230, 270,
                                     315, 365, 425, 500, 580, 660, 760, 870};
    GArray *windows = g_array_new(false, false, sizeof(int64_t));
    for (int64_t decade_ns = SHORTEST_WINDOW_NS; decade_ns < MIN(length_ns, INT64_MAX / 10);
         decade_ns *= 10)
        for (size_t i = 0; i < G_N_ELEMENTS(hundredths); i++) {
            int64_t window_ns = decade_ns / 100 * hundredths[i];
            if (window_ns < length_ns)
                g_array_append_val(windows, window_ns);
        }
    if (length_ns > 0)
        g_array_append_val(windows, length_ns);
    return windows;
}

static bool is_chosen(char **names, const char *name)
{
    return !names || g_strv_contains((const char *const *)names, name);
}

// With no `names`, all but those that repeat the first.
static void keep_curves(json_t *document, char **names)
{
    json_t *curves = json_object_get(json_object_get(document, "mmu"), "curves");
    for (size_t i = json_array_size(curves); i-- > 0;) {
        const json_t *curve = json_array_get(curves, i);
        bool repeats = json_is_true(json_object_get(curve, "repeats"));
        if (!is_chosen(names, member_text(curve, "name")) || (!names && repeats))
            json_array_remove(curves, i);
    }
}

// A bit for each chosen enum curve_id.
static unsigned curve_bits(char **names)
{
    unsigned bits = 0;
    for (enum curve_id id = 0; id < CURVE_CUSTOM; id++)
        bits |= (unsigned)is_chosen(names, curve_names[id]) << id;
    return bits;
}

static void add_timeline(struct sheet *sheet, struct analysis *analysis,
                         const struct request *request)
{
    bool has_threads = request->plot == &timeline_plot;
    // A range that the user chose is shown as it is.
    bool has_range = request->range.from || request->range.to || request->range.at;
    if (has_threads && (request->window_ns != NONE || !has_range))
        sheet->marked =
            worst_window_to_mark(analysis, curve_bits(request->curves), request->window_ns);
    struct span marked = sheet->marked.span, shown = SPAN_ALL;
    int64_t length_ns = span_length(marked);
    if (length_ns > 0)
        shown = (struct span){marked.start_ns - length_ns, marked.end_ns + length_ns};
    g_autoptr(GArray) no_landmarks = spans_new();
    json_object_set_new(sheet->document, "timeline",
                        pictures_timeline(analysis, shown, no_landmarks,
                                          has_threads ? timeline_limits : pauses_limits));
}

static bool add_sheet(struct request *request, char *const *paths, size_t count, size_t index,
                      GError **error)
{
    G_GNUC_UNUSED g_autoptr(Progress) progress = progress_start("analyzing");
    g_autoptr(Input) input = input_open_to_share(paths[index], &request->range, error);
    if (!input)
        return false;
    g_autoptr(GArray) windows = dense_windows(span_length(input->recording->range));
    struct analysis_options options = ANALYSIS_DEFAULTS;
    options.top = request->plot == &pauses_plot ? 1 : 0; // its bars come from the timeline
    options.windows_ns = (const int64_t *)windows->data;
    options.window_count = windows->len;
    struct service *service = input_analyze(input, options);
    bool needs_pauses =
        request->plot == &pauses_plot || !is_chosen(request->curves, curve_names[CURVE_EFFECTIVE]);
    struct analysis *leader = (needs_pauses ? verdict_leader_in_pauses : verdict_leader)(service);

    struct sheet sheet = {label_for(paths, count, index),
                          sections_build(leader, request->plot->sections)};
    if (request->plot == &pauses_plot || request->plot == &timeline_plot)
        add_timeline(&sheet, leader, request);
    if (request->plot == &spikes_plot)
        pictures_add_spikes(sheet.document, leader, LATENCY_POINTS, 1);
    g_array_append_val(request->sheets, sheet);
    if (request->window_ns != NONE && span_length(sheet.marked.span) == 0)
        command_say("warning: %s has no window of %s that is known to have lost time, so all of "
                    "it is drawn",
                    paths[index], words_window(request->window_ns).text);

    const char *lack = request->plot->lack(sheet.document);
    keep_curves(sheet.document, request->curves);
    if (!lack && request->plot->lack(sheet.document))
        lack =
            "it has none of the curves in --curves; 'stallscope analyze' shows those that it has";
    if (lack)
        return stall_fail(error, STALL_ERROR_INPUT, "cannot plot %s: %s", paths[index], lack);
    return true;
}

static void draw_sheets(struct canvas *canvas, const struct request *request)
{
    const struct sheet *sheets = (const struct sheet *)request->sheets->data;
    if (request->plot->overlay) {
        request->plot->overlay(canvas, sheets, request->sheets->len);
        return;
    }
    for (size_t i = 0; i < request->sheets->len; i++) {
        canvas->y += i ? SHEET_GAP : 0;
        request->plot->draw(canvas, &sheets[i]);
    }
}

static void draw(struct canvas *canvas, const void *data)
{
    const struct request *request = data;
    draw_sheets(canvas, request);
    for (size_t i = 0; request->range.with_command_line && i < request->sheets->len; i++) {
        const struct sheet *sheet = &g_array_index(request->sheets, struct sheet, i);
        const char *subject = member_text(json_object_get(sheet->document, "recording"), "subject");
        chart_note(canvas, "%s: %s", sheet->label, subject ? subject : "[unknown]");
    }
}

static bool choose_format(const char *path, enum canvas_format *format, GError **error)
{
    const char *dot = strrchr(path, '.');
    g_autofree char *ending = g_ascii_strdown(dot ? dot + 1 : "", -1);
    int index = names_find(canvas_format_names, ending);
    if (index < 0)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "-o: cannot tell the format of '%s'; end its name in .svg, .png or .pdf",
                          path);
    *format = index;
    return true;
}

// Each text may be NULL.
static bool read_choices(struct request *request, const char *kind, const char *curves,
                         const char *window, GError **error)
{
    const char *kinds[G_N_ELEMENTS(plots) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(plots); i++)
        kinds[i] = plots[i]->name;
    int index = 0;
    if (kind && !command_choice("--kind", kind, kinds, &index, error))
        return false;
    request->plot = plots[index];

    if (curves && request->plot != &mmu_plot && request->plot != &timeline_plot)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--curves is for --kind mmu and --kind timeline");
    const char *names[CURVE_CUSTOM + 1] = {NULL}; // only analyze can define that one
    memcpy(names, curve_names, CURVE_CUSTOM * sizeof *names);
    request->curves = curves ? g_strsplit(curves, ",", -1) : NULL;
    for (char **name = request->curves; name && *name; name++)
        if (!command_choice("--curves", *name, names, &index, error))
            return false;

    if (window && request->plot != &timeline_plot)
        return stall_fail(error, STALL_ERROR_USAGE, "--window is for --kind timeline");
    if (window && !command_duration("--window", window, &request->window_ns, error))
        return false;
    if (request->window_ns == 0)
        return stall_fail(error, STALL_ERROR_USAGE,
                          "--window: give a length above 0, such as 10ms");
    return true;
}

static int plot_run(int argc, char **argv, GError **error)
{
    g_autofree char *path = NULL, *kind = NULL, *curves = NULL, *window = NULL;
    g_auto(Request) request = {.window_ns = NONE,
                               .sheets = g_array_new(false, false, sizeof(struct sheet))};
    g_array_set_clear_func(request.sheets, sheet_clear);
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write here: a .svg, .png or .pdf", "OUT"},
        {"kind", 0, 0, G_OPTION_ARG_FILENAME, &kind,
         "mmu (the default), pauses, spikes, timeline, memory or knee", "KIND"},
        {"curves", 0, 0, G_OPTION_ARG_FILENAME, &curves, "Use these curves only", "NAME,..."},
        {"window", 0, 0, G_OPTION_ARG_FILENAME, &window,
         "Draw the timeline around the worst window of this size", "TIME"},
        COMMAND_LINE_OPTION_ENTRY(request.range),
        INPUT_OPTION_ENTRIES(request.range),
        {0},
    };
    if (!command_parse(&plot_command, entries, &argc, &argv, error) ||
        !read_choices(&request, kind, curves, window, error))
        return EXIT_USAGE;
    if (argc < 2 || !path)
        return stall_fail(
            error, STALL_ERROR_USAGE,
            "give a recording and a picture to write: stallscope plot FILE -o mmu.svg");
    enum canvas_format format;
    if (!choose_format(path, &format, error) || !output_check(path, error))
        return 1;

    for (int i = 1; i < argc; i++)
        if (!output_spares(path, argv[i], error) ||
            !add_sheet(&request, argv + 1, argc - 1, i - 1, error))
            return 1;
    g_autoptr(GBytes) picture = canvas_render(format, draw, &request, error);
    g_autoptr(Output) output = picture ? output_open(path, error) : NULL;
    if (!output)
        return 1;
    fwrite(g_bytes_get_data(picture, NULL), 1, g_bytes_get_size(picture), output->stream);
    return output_commit(output, error) ? 0 : 1;
}

const struct command plot_command = {
    .name = "plot",
    .summary = "Draw spikes, MMU curves, pauses, threads, memory or load as SVG, PNG or PDF",
    .arguments = "FILE... -o OUT.svg|png|pdf",
    .examples = "  stallscope plot api.db -o mmu.svg\n"
                "  stallscope plot api.db --kind spikes -o spikes.png\n"
                "  stallscope plot before.db after.db --curves stw,effective -o fix.pdf\n"
                "  stallscope plot api.db --kind timeline --window 10ms -o worst.png\n",
    .run = plot_run,
};
