#include "tools/render/spike_values.h"

#include "analyzers/pauses/attribution.h"
#include "analyzers/spikes/path.h"
#include "analyzers/spikes/telling_frames.h"
#include "tools/render/fact_values.h"

static json_t *value_step(struct analysis *analysis, const struct path_step *step)
{
    const struct recording *recording = analysis->recording;
    uint32_t telling_id = frames_of_step(analysis, step);
    g_autofree char *where = telling_id ? words_stack(recording, telling_id) : NULL;
    bool is_known = step->state != PATH_UNATTRIBUTED;
    const struct member members[] = {
        {"start_ns", value_integer(step->start_ns)},
        {"end_ns", value_integer(step->end_ns)},
        {"pid", value_integer(recording->processes[step->process_id].pid)},
        {"tid", value_integer(recording->threads[step->thread_id].tid)},
        {"name", value_text(step->name ? step->name : recording->processes[step->process_id].name)},
        {"state", value_text(is_known ? path_state_names[step->state] : NULL)},
        {"on", value_text(step->on)},
        {"stack", is_known ? value_stack(recording, step->stack_id)
                           : json_pack("[s]", charge_name(CHARGE_UNATTRIBUTED))},
        {"where", value_text(where)},
        {"estimated", json_boolean(step->estimated)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

json_t *value_spike(struct analysis *analysis, const struct spike *spike)
{
    const struct recording *recording = analysis->recording;
    json_t *path = json_array();
    g_autoptr(Tally) charges = tally_new();
    for (guint i = 0; i < spike->path->steps->len; i++) {
        const struct path_step *step = &g_array_index(spike->path->steps, struct path_step, i);
        json_array_append_new(path, value_step(analysis, step));
        path_step_charge(analysis, step, charges);
    }
    g_autoptr(GArray) symbols = charges_symbols(charges, recording);
    const struct member members[] = {
        {"start_ns", value_integer(spike->start_ns)},
        {"end_ns", value_integer(spike->end_ns)},
        {"evidence", value_text(spike_evidence_names[spike->evidence])},
        {"requests", value_integer(spike->requests)},
        {"pid", value_integer(recording->processes[spike->process_id].pid)},
        {"tid", value_integer(recording->threads[spike->thread_id].tid)},
        {"waiting_ns", value_integer(spike->waiting_ns)},
        {"began_before", json_boolean(spike->began_before)},
        {"goes_on", json_boolean(spike->goes_on)},
        {"cause", json_pack("{ss so}", "code", spike->cause->code, "text",
                            value_sentence(recording, spike->cause))},
        {"stack", value_stack(recording, spike->stack_id)},
        {"symbols", value_symbol_times(analysis, symbols)},
        {"path", path},
    };
    return value_object(members, G_N_ELEMENTS(members));
}
