// The sections `recording` and `findings`.
#include "analyzers/overview.h"
#include "analyzers/profile.h"
#include "analyzers/timeline/census.h"
#include "tools/render/captions.h"
#include "tools/render/fact_values.h"
#include "tools/render/view.h"
#include "tools/sections.h"

static json_t *build_findings(struct analysis *analysis)
{
    const GArray *findings = verdict_of(analysis->service)->list;
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, findings->len); i++)
        json_array_append_new(
            list, value_finding(analysis->recording, &g_array_index(findings, struct finding, i)));
    return list;
}

const struct section findings_section = {.name = "findings", .build = build_findings};

static json_t *build_runtime(const struct process *process)
{
    return value_text(process->runtime ? process->runtime : "native");
}

static json_t *build_processes(const struct analysis *analysis, const GArray *times)
{
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, times->len); i++) {
        struct process_time time = g_array_index(times, struct process_time, i);
        const struct process *process = &analysis->recording->processes[time.process_id];
        json_array_append_new(
            list,
            json_pack("{so so so so so}", "pid", value_integer(process->pid), "name",
                      value_text(process->name), "runtime", build_runtime(process), "cpu_ns",
                      value_integer(time.cpu_ns), "sampled_ns", value_integer(time.sampled_ns)));
    }
    return list;
}

static json_t *build_scope(const struct recording *recording, const GArray *notices)
{
    json_t *list = json_array();
    for (guint i = 0; i < notices->len; i++)
        json_array_append_new(list,
                              value_scope(recording, &g_array_index(notices, struct notice, i)));
    return list;
}

// The analysis's own, then the recorder's, of which several processes may have had the same.
static json_t *build_warnings(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    json_t *list = value_warnings(recording, overview_of(analysis->service->subject)->warnings);
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < recording->note_count; i++) {
        const struct note *note = &recording->notes[i];
        if (note->kind == NOTE_WARNING &&
            (!note->process_id || analysis_admits(analysis, note->process_id)) &&
            g_hash_table_add(told, (void *)note->text))
            json_array_append_new(list, value_note(recording, note));
    }
    return list;
}

// Notes on the other processes would drown these, as each worker has much the same.
static bool is_told_of(const struct analysis *analysis, uint32_t process_id)
{
    const GArray *findings = verdict_of(analysis->service)->list;
    for (size_t i = 0; i < analysis_top(analysis, findings->len); i++)
        if (g_array_index(findings, struct finding, i).process_id == process_id)
            return true;
    return !process_id || process_id == analysis->process_id;
}

static json_t *build_notes(const struct analysis *analysis)
{
    const struct header *header = &analysis->recording->header;
    struct span range = analysis->recording->range;
    json_t *list = json_array();
    for (size_t i = 0; i < analysis->recording->note_count; i++) {
        const struct note *note = &analysis->recording->notes[i];
        bool elsewhen =
            note->kind == NOTE_INFO && note->time_ns != NONE && range.start_ns < range.end_ns &&
            !span_contains(range, CLAMP(note->time_ns, header->start_ns, header->end_ns - 1));
        if (note->kind != NOTE_WARNING && !elsewhen && is_told_of(analysis, note->process_id))
            json_array_append_new(list, value_note(analysis->recording, note));
    }
    return list;
}

static json_t *build_spans(const GArray *spans)
{
    json_t *list = json_array();
    for (guint i = 0; i < spans->len; i++) {
        struct span span = g_array_index(spans, struct span, i);
        json_array_append_new(list, json_pack("{so so}", "start_ns", value_integer(span.start_ns),
                                              "end_ns", value_integer(span.end_ns)));
    }
    return list;
}

static json_t *build_service(const struct service *service)
{
    const struct analysis *subject = service->subject;
    const struct process *main = &subject->recording->processes[subject->process_id];
    return json_pack("{so so so}", "pid", value_integer(main->pid), "name", value_text(main->name),
                     "runtime", build_runtime(main));
}

static json_t *build_recording(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    const struct header *header = &recording->header;
    const struct process *process = &recording->processes[analysis->process_id];
    const struct overview *overview = overview_of(analysis->service->subject);
    const struct cpu_profile *profile = cpu_profile_of(analysis->service->subject);
    const struct findings *findings = verdict_of(analysis->service);
    bool timed = header->start_ns != NONE;
    json_t *warnings = build_warnings(analysis);
    g_autoptr(json_t) examined = build_scope(recording, findings->examined);
    const struct member members[] = {
        {"start_ns", value_integer(timed ? recording->range.start_ns : NONE)},
        {"end_ns", value_integer(timed ? recording->range.end_ns : NONE)},
        {"detail", timed ? build_spans(overview->detail) : json_null()},
        {"origin_ns", value_integer(header->start_ns)},
        {"wall_ns", value_integer(words_clock_of(header).wall_ns)},
        {"length_ns",
         value_integer(timed ? span_length((struct span){header->start_ns, header->end_ns})
                             : NONE)},
        {"origin", value_text(header->origin)},
        {"engine", value_text(header->engine)},
        {"subject", value_text(header->subject)},
        {"host", value_text(header->host)},
        {"pid", value_integer(process->pid)},
        {"name", value_text(process->name)},
        {"runtime", build_runtime(process)},
        {"service", build_service(analysis->service)},
        {"processors", value_integer(census_processors(analysis))},
        {"samples", value_integer(profile->samples)},
        {"lost", value_integer(overview->lost)},
        {"cut_stacks", value_integer(profile->cut)},
        {"guessed_stacks", value_integer(profile->guessed)},
        {"cpu_ns", value_integer(overview->cpu_ns)},
        {"sampled_ns", value_integer(overview->sampled_ns)},
        {"cost_ns", value_integer(header->cost_ns)},
        {"cost_share", value_real(overview_cost_share(analysis))},
        {"complete", json_boolean(header->complete == 1)},
        {"warnings", value_column(warnings, "text")},
        {"warning_details", warnings},
        {"notes", build_notes(analysis)},
        {"examined", value_column(examined, "what")},
        {"examined_codes", value_column(examined, "code")},
        {"unexamined", build_scope(recording, findings->unexamined)},
        {"process_count", value_integer(overview->processes->len)},
        {"pid_count", value_integer((int64_t)overview->pid_count)},
        {"processes", build_processes(analysis, overview->processes)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

static void print_processes(struct text *text, const json_t *recording)
{
    const json_t *processes = json_object_get(recording, "processes");
    if (member_integer(recording, "process_count") < 2)
        return;
    text_row(text, STYLE_FAINT, "  %8s %9s  of %" G_GINT64_FORMAT " processes; --pid picks one",
             "pid", "CPU", member_integer(recording, "process_count"));
    for (size_t i = 0; i < text_rows(text, processes); i++) {
        const json_t *process = json_array_get(processes, i);
        int64_t pid = member_integer(process, "pid"), cpu_ns = member_integer(process, "cpu_ns");
        g_autofree char *number =
            pid == NONE ? g_strdup("-") : g_strdup_printf("%" G_GINT64_FORMAT, pid);
        const char *name = member_text(process, "name");
        text_row(
            text, STYLE_PLAIN, "  %8s %9s  %s (%s)", number,
            words_duration(cpu_ns == NONE ? member_integer(process, "sampled_ns") : cpu_ns).text,
            name ? name : "[unknown]", member_text(process, "runtime"));
    }
}

static void print_recording(struct text *text, const json_t *recording)
{
    text_heading(text, "Recording");
    g_autofree char *caption = caption_recording(recording);
    text_paragraph(text, STYLE_PLAIN, "  ", "%s", caption);

    const json_t *notes = json_object_get(recording, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (!view_shows_note(json_array_get(notes, i)))
            text_paragraph(text, STYLE_PLAIN, "  - ", "%s",
                           member_text(json_array_get(notes, i), "text"));
    print_processes(text, recording);
}

const struct section recording_section = {
    .name = "recording", .build = build_recording, .print = print_recording, .of_leader = true};
