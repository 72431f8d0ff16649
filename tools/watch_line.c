#include "tools/watch_line.h"

#include "analyzers/wording.h"
#include "tools/render/spike_values.h"
#include "tools/render/terminal_text.h"

static char *json_line(struct analysis *subject, const struct sighting *sighting, const char *time)
{
    static const char *const states[] = {
        [SIGHTING_ENDED] = "ended", [SIGHTING_GOES_ON] = "goes-on", [SIGHTING_LOST] = "lost"};
    const struct spike *spike = sighting->spike;
    const struct member members[] = {
        {"time", json_string(time)},
        {"state", json_string(states[sighting->state])},
        {"goes_on", json_boolean(sighting->state != SIGHTING_ENDED)},
        {"start_ns", json_integer(sighting->span.start_ns)},
        {"end_ns", json_integer(sighting->span.end_ns)},
        {"name", value_text(subject->recording->processes[spike ? spike->process_id : 0].name)},
    };
    g_autoptr(json_t) line = value_object(members, G_N_ELEMENTS(members));
    if (spike)
        json_object_update_missing_new(line, value_spike(subject, spike));
    g_autofree char *text = json_dumps(line, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    return g_strconcat(text, "\n", NULL);
}

static void append_cause(GString *line, const struct recording *recording,
                         const struct spike *spike)
{
    const struct process *process = &recording->processes[spike->process_id];
    g_string_append_printf(line, "%s[%" G_GINT64_FORMAT "]", process->name ?: "", process->pid);
    if (spike->requests > 0)
        g_string_append_printf(line, ", %" G_GINT64_FORMAT " request%s", spike->requests,
                               words_plural(spike->requests));
    g_auto(Wording) wording = wording_of(recording, spike->process_id, spike->cause);
    g_string_append_printf(line, ": %s", wording.headline);
}

char *watch_line(struct analysis *subject, const struct sighting *sighting,
                 struct words_clock clock, enum line_form form)
{
    static const char *const states[] = {
        [SIGHTING_ENDED] = "", [SIGHTING_GOES_ON] = " so far", [SIGHTING_LOST] = " or more"};
    clock.dated = form != LINE_TERMINAL;
    struct words time = words_instant(clock, sighting->span.start_ns);
    if (form == LINE_JSON)
        return json_line(subject, sighting, time.text);

    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s %8s%s  ", time.text, words_duration(span_length(sighting->span)).text,
                    states[sighting->state]);
    if (sighting->spike)
        append_cause(line, subject->recording, sighting->spike);
    else
        g_string_append(line, "its end was not seen");
    g_autofree char *safe = terminal_text(line->str);
    return g_strconcat(safe, "\n", NULL);
}
