#include "tools/render/view.h"

#include "analyzers/thresholds.h"

enum { KEPT_RANGES_SHOWN = 4, CHANGES_SHOWN = 4 };

// A shorter range has its ends told to the millisecond.
#define WHOLE_SECONDS_NS (10 * NS_PER_S)
// Requests that were watched for less of the range do not speak for all of it.
#define WHOLLY_WATCHED_SHARE 0.95

struct view {
    const json_t *document, *recording;
    struct words_clock clock;
    struct view_limits limits;
    json_t *blocks;
};

static struct span span_of(const json_t *object)
{
    return (struct span){member_integer(object, "start_ns"), member_integer(object, "end_ns")};
}

static bool has_several_pids(const json_t *recording)
{
    return member_integer(recording, "pid_count") > 1;
}

static void say_who(GString *text, const json_t *recording)
{
    const char *name = member_text(recording, "name"), *runtime = member_text(recording, "runtime");
    const char *service = member_text(json_object_get(recording, "service"), "name");
    int64_t pid = member_integer(recording, "pid");
    name = has_several_pids(recording) && service ? service : name;
    name = name ? name : member_text(recording, "subject");
    g_string_append(text, name ? name : "[unknown]");
    if (has_several_pids(recording))
        g_string_append_printf(text, " (%" G_GINT64_FORMAT " processes)",
                               member_integer(recording, "pid_count"));
    else if (pid != NONE)
        g_string_append_printf(text, " (pid %" G_GINT64_FORMAT ", %s)", pid, runtime);
    else if (!g_str_equal(runtime, "native")) // a table is of no process, and so is not that
        g_string_append_printf(text, " (%s)", runtime);
}

// Both ends lie outside the range, so that --from and --to given them leave nothing out.
static void say_when(GString *text, struct words_clock clock, struct span range)
{
    struct words length = words_duration(span_length(range));
    if (clock.wall_ns == NONE) {
        g_string_append(text, length.text);
        if (range.start_ns != clock.origin_ns)
            g_string_append_printf(text, " from %s", words_instant(clock, range.start_ns).text);
        return;
    }
    bool coarse = span_length(range) >= WHOLE_SECONDS_NS;
    int decimals = coarse ? 0 : 3;
    int64_t end_ns = range.end_ns + (coarse ? NS_PER_S : NS_PER_MS) - 1;
    g_string_append_printf(text, "%s to %s (%s)", words_time(clock, range.start_ns, decimals).text,
                           words_time(clock, end_ns, decimals).text, length.text);
}

struct title view_title(const json_t *recording)
{
    GString *who = g_string_new(NULL), *when = g_string_new(NULL);
    say_who(who, recording);
    if (member_integer(recording, "start_ns") != NONE)
        say_when(when, member_clock(recording), span_of(recording));
    int64_t processors = member_integer(recording, "processors");
    if (processors != NONE && !has_several_pids(recording))
        g_string_append_printf(when, "%son %" G_GINT64_FORMAT " processor%s", when->len ? " " : "",
                               processors, words_plural(processors));
    return (struct title){g_string_free(who, false), g_string_free(when, false)};
}

void title_clear(struct title *title)
{
    g_free(title->who);
    g_free(title->when);
}

// `lead` may be NULL. The block is borrowed from the view.
static json_t *add_block(const struct view *view, const char *role, const char *lead)
{
    json_t *block = json_pack("{ss ss* s[]}", "role", role, "lead", lead, "lines");
    json_array_append_new(view->blocks, block);
    return block;
}

static void add_line(json_t *block, json_t *line)
{
    json_array_append_new(json_object_get(block, "lines"), line);
}

// `text` may be NULL.
static void add_lines(json_t *block, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++)
        add_line(block, json_string(*line));
}

// Points to the entries of a list past the limit, if there are any.
static void add_more(const struct view *view, const char *role, size_t count)
{
    if (count <= view->limits.rows)
        return;
    size_t rest = count - view->limits.rows;
    json_t *block = add_block(view, role, NULL);
    add_line(block, json_sprintf("And %zu more %s%s.", rest, role, words_plural((int64_t)rest)));
    json_object_set_new(block, "more", json_string("recording"));
}

static bool has_expired(const json_t *recording)
{
    const json_t *detail = json_object_get(recording, "detail");
    return json_is_array(detail) && json_array_size(detail) == 0 &&
           span_length(span_of(recording)) > 0;
}

// A flight recording's findings are only of the time whose detail it kept.
static void add_kept(const struct view *view)
{
    const json_t *detail = json_object_get(view->recording, "detail");
    size_t count = json_array_size(detail);
    size_t shown = view->limits.rows == SIZE_MAX ? count : MIN(count, KEPT_RANGES_SHOWN);
    g_autoptr(GString) ranges = g_string_new(NULL);
    int64_t kept_ns = 0;
    for (size_t i = 0; i < count; i++) {
        struct span range = span_of(json_array_get(detail, i));
        kept_ns += span_length(range);
        if (i + shown >= count)
            g_string_append_printf(ranges, "%s%s to %s", ranges->len ? ", " : "",
                                   words_instant(view->clock, range.start_ns).text,
                                   words_instant(view->clock, range.end_ns).text);
    }
    if (!json_is_array(detail) || kept_ns >= span_length(span_of(view->recording)))
        return;
    if (shown < count)
        g_string_append_printf(ranges, ", and %zu earlier", count - shown);
    add_line(add_block(view, "remark", NULL),
             count == 0
                 ? json_string("The detail of this range has expired; only its summaries are left.")
                 : json_sprintf("Detail is kept for %s (%s); of the rest, only summaries are left.",
                                words_duration(kept_ns).text, ranges->str));
}

// `entry` has start_ns and end_ns, which may be null, and may have a kind and a stack.
static void add_place(const struct view *view, json_t *block, const json_t *entry, json_t *title)
{
    struct span span = span_of(entry);
    bool has_stack = json_is_array(json_object_get(entry, "stack"));
    if (span.start_ns == NONE && !has_stack) {
        json_decref(title);
        return;
    }
    json_t *label = span.start_ns == NONE
                        ? json_string("Show its stack")
                        : json_sprintf("Show %s at %s%s", words_duration(span_length(span)).text,
                                       words_instant(view->clock, span.start_ns).text,
                                       has_stack ? ", and the stack" : "");
    json_object_set_new(block, "place",
                        json_pack("{so so sO? sO? so so}", "start_ns", value_integer(span.start_ns),
                                  "end_ns", value_integer(span.end_ns), "kind",
                                  json_object_get(entry, "kind"), "stack",
                                  json_object_get(entry, "stack"), "title", title, "label", label));
}

// Whatever else was found, the clients did not feel it.
static void add_calm(const struct view *view)
{
    const json_t *requests = json_object_get(view->document, "requests");
    int64_t max_ns = member_integer(requests, "max_ns");
    const json_t *findings = json_object_get(view->document, "findings");
    if (!findings || max_ns == NONE || max_ns >= SPIKE_LEAST_NS ||
        member_integer(json_array_get(findings, 0), "waiting_ns") > 0)
        return;
    int64_t watched_ns = member_integer(requests, "covered_ns");
    g_autofree char *when =
        watched_ns < WHOLLY_WATCHED_SHARE * span_length(span_of(view->recording))
            ? g_strdup_printf(" in the %s that were watched", words_duration(watched_ns).text)
            : g_strdup("");
    bool has_untimed = member_integer(requests, "resumed") > 0;
    add_line(add_block(view, "remark", NULL),
             json_sprintf("No answer was %sslow%s: the slowest took %s.%s",
                          has_untimed ? "seen to be " : "", when, words_duration(max_ns).text,
                          has_untimed
                              ? " Later sends that look like pushes or streams were not timed."
                              : ""));
}

static void add_finding(const struct view *view, size_t number, const json_t *finding)
{
    g_autofree char *lead = g_strdup_printf("%zu. ", number);
    json_t *block = add_block(view, "finding", lead);
    json_object_set(block, "heading", json_object_get(finding, "headline"));
    add_place(view, block, finding, json_sprintf("Finding %zu", number));
    if (number > view->limits.findings)
        return;
    add_lines(block, member_text(finding, "detail"));
    add_lines(block, member_text(finding, "advice"));
}

// A change of behaviour is no finding, since it may be the program's job, but may be what the user
// came for. With no finding to fill the screen, the first is told in full. Returns whether there
// was any.
static bool add_changes(const struct view *view, bool found_nothing)
{
    const json_t *phases = json_object_get(view->document, "phases");
    size_t count = json_array_size(phases), shown = MIN(count, CHANGES_SHOWN + 1);
    if (count < 2)
        return false;
    g_autoptr(GString) heading = g_string_new("Its behaviour changed at ");
    for (size_t i = 1; i < shown; i++)
        g_string_append_printf(
            heading, "%s%s",
            i == 1          ? ""
            : i + 1 < count ? ", "
                            : " and ",
            words_instant(view->clock, span_of(json_array_get(phases, i)).start_ns).text);
    g_string_append_printf(heading, "%s: see Phases below.", shown < count ? " and later" : "");

    json_t *block = add_block(view, "change", NULL);
    const json_t *first = json_array_get(phases, 1);
    add_place(view, block, first, json_string("The change"));
    if (found_nothing) {
        json_object_set_new(block, "heading", json_string(heading->str));
        add_line(block, json_sprintf("From %s to %s:",
                                     words_instant(view->clock, span_of(first).start_ns).text,
                                     words_instant(view->clock, span_of(first).end_ns).text));
        add_lines(block, member_text(first, "detail"));
    } else {
        add_line(block, json_string(heading->str));
    }
    if (json_object_get(view->document, "findings") &&
        g_strcmp0(member_text(json_object_get(view->document, "memory"), "verdict"), "quiet") == 0)
        add_line(block, json_string("Memory was not slow."));
    return true;
}

// "java (pid 12)", of anything that has a name and a pid.
static char *process_words(const json_t *process)
{
    const char *name = member_text(process, "name");
    int64_t pid = member_integer(process, "pid");
    if (pid == NONE)
        return g_strdup(name ? name : "one process");
    return g_strdup_printf("%s (pid %" G_GINT64_FORMAT ")", name ? name : "a process", pid);
}

// Whether a code, such as "pauses.no-source", gives a reason under that of `topic`.
static bool is_about(const char *code, const char *topic)
{
    return g_str_has_prefix(code, topic) && strchr(".", code[strlen(topic)]);
}

// Where some process was examined for a topic, what was not says of which process that is so.
static void say_gap(GString *text, const json_t *recording, const json_t *gap)
{
    g_string_append(text, member_text(gap, "what"));
    const json_t *examined = json_object_get(recording, "examined");
    for (size_t i = 0; has_several_pids(recording) && i < json_array_size(examined); i++) {
        if (json_equal(json_array_get(examined, i), json_object_get(gap, "what"))) {
            g_autofree char *process = process_words(gap);
            g_string_append_printf(text, " of %s", process);
        }
    }
}

// What was not examined matters most when nothing was found, and always if it is pauses.
static json_t *gap_texts(const json_t *recording, bool all_reasons)
{
    const json_t *gaps = json_object_get(recording, "unexamined");
    json_t *texts = json_array();
    g_autoptr(GString) run = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(gaps); i++) {
        const json_t *gap = json_array_get(gaps, i), *next = json_array_get(gaps, i + 1);
        bool explained = all_reasons || is_about(member_text(gap, "code"), "pauses");
        bool next_explained =
            next && (all_reasons || is_about(member_text(next, "code"), "pauses"));
        g_string_append(run, run->len ? ", " : "");
        say_gap(run, recording, gap);
        if (next && explained == next_explained &&
            (!explained || json_equal(json_object_get(gap, "why"), json_object_get(next, "why"))))
            continue;
        const char *why = explained ? member_text(gap, "why") : NULL;
        json_array_append_new(texts,
                              json_sprintf("%s.%s%s", run->str, why ? " " : "", why ? why : ""));
        g_string_truncate(run, 0);
    }
    return texts;
}

json_t *view_gaps(const json_t *recording)
{
    return gap_texts(recording, true);
}

static void add_scope(const struct view *view, bool found_nothing, bool changed)
{
    g_autoptr(json_t) gaps = gap_texts(view->recording, found_nothing);
    if (found_nothing) {
        g_autofree char *examined = member_list(view->recording, "examined");
        json_object_set_new(add_block(view, json_array_size(gaps) ? "unknown" : "nothing", NULL),
                            "heading",
                            json_string(changed     ? "Nothing else found."
                                        : *examined ? "Nothing found."
                                                    : "Nothing could be examined."));
        if (*examined)
            add_line(add_block(view, "scope", "Examined: "), json_sprintf("%s.", examined));
    }
    for (size_t i = 0; i < json_array_size(gaps); i++)
        add_line(add_block(view, "scope", "Not examined: "), json_incref(json_array_get(gaps, i)));
}

bool view_shows_note(const json_t *note)
{
    return g_str_equal(member_text(note, "kind"), note_kind_names[NOTE_INFO]) &&
           member_integer(note, "time_ns") != NONE;
}

static void add_events(const struct view *view)
{
    const json_t *notes = json_object_get(view->recording, "notes");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        if (view_shows_note(note) && count++ < view->limits.rows)
            add_line(add_block(view, "event", "- "), json_incref(json_object_get(note, "text")));
    }
    add_more(view, "event", count);
}

static void add_warnings(const struct view *view)
{
    const json_t *warnings = json_object_get(view->recording, "warnings");
    for (size_t i = 0; i < MIN(json_array_size(warnings), view->limits.rows); i++)
        add_line(add_block(view, "warning", "Warning: "), json_incref(json_array_get(warnings, i)));
    add_more(view, "warning", json_array_size(warnings));
}

// The verdict is of all processes, and some sections are of one.
static void add_whose(const struct view *view)
{
    static const char *const sections[] = {"mmu", "pauses", "stalls"};
    bool any = false;
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        any |= json_object_get(view->document, sections[i]) != NULL;
    if (!any || !has_several_pids(view->recording))
        return;
    g_autofree char *process = process_words(view->recording);
    json_t *block = add_block(view, "remark", NULL);
    add_line(
        block,
        json_sprintf(
            "Utilization, pauses and stalls below are those of %s; --pid picks another process.",
            process));
    const json_t *examined = json_object_get(view->recording, "examined_codes");
    for (size_t i = 0; i < json_array_size(examined); i++)
        if (json_is_null(json_object_get(view->document, "pauses")) &&
            g_str_equal(json_string_value(json_array_get(examined, i)), "pauses"))
            add_line(
                block,
                json_string("Another process has pauses to show: analyze it with --only pauses."));
}

json_t *view_verdict(const json_t *document, struct view_limits limits)
{
    const json_t *recording = json_object_get(document, "recording");
    const struct view view = {document, recording, member_clock(recording), limits, json_array()};
    const json_t *findings = json_object_get(document, "findings");
    bool found_nothing = findings && json_array_size(findings) == 0;
    add_kept(&view);
    add_calm(&view);
    for (size_t i = 0; i < json_array_size(findings); i++)
        add_finding(&view, i + 1, json_array_get(findings, i));
    bool changed = add_changes(&view, found_nothing);
    // Where all detail has expired, the reasons that a source gives for its absence are beside the
    // point.
    if (findings && !has_expired(recording))
        add_scope(&view, found_nothing, changed);
    add_events(&view);
    add_warnings(&view);
    add_whose(&view);
    return view.blocks;
}
