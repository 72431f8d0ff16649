#include "tools/export/csv.h"

#include "analyzers/pauses/pauses.h"
#include "analyzers/words.h"
#include "tools/render/terminal_text.h"
#include "tools/sections.h"

const char *const csv_part_names[] = {"curves", "pauses", NULL};

static const struct column {
    const char *name;
    enum csv_part part;
} columns[] = {
    {"row", CSV_BOTH},
    {"pid", CSV_BOTH},
    {"evidence", CSV_BOTH},
    {"curve", CSV_CURVES},
    {"window_ns", CSV_CURVES},
    {"mmu", CSV_CURVES},
    {"start_ns", CSV_BOTH},
    {"end_ns", CSV_BOTH},
    {"offset_ns", CSV_BOTH},
    {"duration_ns", CSV_PAUSES},
    {"sync_ns", CSV_PAUSES},
    {"scope", CSV_PAUSES},
    {"tid", CSV_PAUSES},
    {"thread", CSV_PAUSES},
    {"cause", CSV_PAUSES},
    {"stack", CSV_PAUSES},
    {"straggler_tid", CSV_PAUSES},
    {"straggler_thread", CSV_PAUSES},
    {"straggler_state", CSV_PAUSES},
    {"straggler_stack", CSV_PAUSES},
};

struct table {
    FILE *out;
    struct analysis *analysis;
    enum csv_part part;
};

// A spreadsheet takes a cell for a formula if it begins, after any spaces, with one of a few signs,
// and for text if it begins with an apostrophe. Where semicolons divide cells, it ignores our
// quotes, so what follows a semicolon may begin a cell too. No tab or line break gets this far.
static void print_text(FILE *out, const char *text)
{
    g_autofree char *safe = terminal_text(text);
    g_autoptr(GString) cell = g_string_new("\"");
    bool may_begin_cell = true;
    for (const char *at = safe; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (may_begin_cell && g_utf8_strchr("=+-@＝＋－＠", -1, letter))
            g_string_append_c(cell, '\'');
        if (!g_unichar_isspace(letter) && letter != '"')
            may_begin_cell = letter == ';';
        g_string_append_unichar(cell, letter);
        if (letter == '"')
            g_string_append_c(cell, '"');
    }
    fprintf(out, "%s\"", cell->str);
}

static void print_value(FILE *out, const json_t *value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (json_is_string(value))
        print_text(out, json_string_value(value));
    else if (json_is_integer(value))
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        fputs(g_ascii_formatd(digits, sizeof digits, "%.9g", json_real_value(value)), out);
}

// `row` is an object with a member for some of the columns, or NULL for their names.
static void print_line(const struct table *table, const json_t *row)
{
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        const struct column *column = &columns[i];
        if (column->part != CSV_BOTH && table->part != CSV_BOTH && column->part != table->part)
            continue;
        fputs(i > 0 ? "," : "", table->out);
        if (row)
            print_value(table->out, json_object_get(row, column->name));
        else
            fputs(column->name, table->out);
    }
    fputc('\n', table->out);
}

// With the columns that all rows have. Takes over `evidence`.
static json_t *row_new(const struct table *table, const char *kind, json_t *evidence,
                       struct span span)
{
    const struct recording *recording = table->analysis->recording;
    return json_pack("{ss so so so so so}", "row", kind, "pid",
                     value_integer(recording->processes[table->analysis->process_id].pid),
                     "evidence", evidence, "start_ns", value_integer(span.start_ns), "end_ns",
                     value_integer(span.end_ns), "offset_ns",
                     value_integer(span.start_ns - recording->header.start_ns));
}

static void print_curve(const struct table *table, const json_t *curve)
{
    size_t i;
    json_t *point;
    json_array_foreach (json_object_get(curve, "points"), i, point) {
        int64_t start_ns = member_integer(point, "worst_start_ns");
        struct span worst = {start_ns, start_ns + member_integer(point, "measured_ns")};
        g_autoptr(json_t) row =
            row_new(table, "curve", json_incref(json_object_get(curve, "evidence")), worst);
        json_object_update_missing(row, point);
        json_object_set(row, "curve", json_object_get(curve, "name"));
        print_line(table, row);
    }
}

static void add_thread(json_t *row, const char *prefix, const struct recording *recording,
                       uint32_t thread_id, uint32_t stack_id)
{
    const struct thread *thread = &recording->threads[thread_id];
    g_autofree char *stack = stack_id ? words_stack(recording, stack_id) : NULL;
    json_object_update_new(
        row, json_pack("{s+o s+o s+o}", prefix, "tid", value_integer(thread->tid), prefix, "thread",
                       value_text(thread->name), prefix, "stack", value_text(stack)));
}

static void print_pause(const struct table *table, const struct stop *stop)
{
    const struct recording *recording = table->analysis->recording;
    struct span span = stop_span(stop);
    g_autoptr(json_t) row = row_new(table, "pause", value_pause_evidence(table->analysis), span);
    json_object_update_new(
        row, json_pack("{so so ss so}", "duration_ns", value_integer(span_length(span)), "sync_ns",
                       value_integer(stop->sync.end_ns == NONE ? NONE : span_length(stop->sync)),
                       "scope", scope_names[stop->scope], "cause", value_text(stop->cause)));
    add_thread(row, "", recording, stop->thread_id, stop->stack_id);
    const struct straggler *late = pauses_straggler(table->analysis, stop);
    if (late) {
        add_thread(row, "straggler_", recording, late->thread_id, late->stack_id);
        json_object_set_new(row, "straggler_state",
                            value_text(late->activity ? activity_names[late->activity] : NULL));
    }
    print_line(table, row);
}

bool csv_print(FILE *out, struct analysis *analysis, enum csv_part part, GError **error)
{
    struct analysis *leader =
        part == CSV_PAUSES ? analysis : verdict_leader_in_pauses(analysis->service);
    g_autoptr(json_t) mmu = part == CSV_PAUSES ? NULL : sections_build_one(leader, "mmu");
    const json_t *curves = json_object_get(mmu, "curves");
    bool has_pauses = part != CSV_CURVES && timeline_knows_pauses(timeline_of(analysis));
    if (json_array_size(curves) == 0 && !has_pauses)
        return stall_fail(error, STALL_ERROR_INPUT,
                          "it has no source of %s; 'stallscope analyze' says why not",
                          part == CSV_BOTH ? "curves or pauses" : csv_part_names[part]);

    struct table table = {out, leader, part};
    print_line(&table, NULL);
    for (size_t i = 0; i < json_array_size(curves); i++)
        print_curve(&table, json_array_get(curves, i));
    for (guint p = 0; has_pauses && p < analysis->processes->len; p++) {
        table.analysis = analysis_process(analysis, p);
        const GArray *stops = timeline_of(table.analysis)->stops;
        for (size_t i = 0; i < stops->len; i++)
            print_pause(&table, &g_array_index(stops, struct stop, i));
    }
    return true;
}
