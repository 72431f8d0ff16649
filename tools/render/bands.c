#include "tools/render/bands.h"

#include "analyzers/memory/memory.h"
#include "analyzers/phases/phases.h"
#include "analyzers/wording.h"

#include <inttypes.h>

struct mark {
    struct span span;
    char *text;
};

struct bands {
    struct analysis *analysis;
    size_t most_episodes;
    json_t *list;
    GArray *marks; // struct mark, of the band that is being made
};

static void mark_clear(void *mark)
{
    g_free(((struct mark *)mark)->text);
}

static void add_mark(const struct bands *bands, struct span span, char *text)
{
    g_array_append_vals(bands->marks, &(struct mark){span, text}, 1);
}

// Makes a band of the marks so far, if there are any.
static void end_band(const struct bands *bands, const char *name, const char *kind)
{
    size_t count = bands->marks->len;
    if (count == 0)
        return;
    g_array_sort(bands->marks, time_compare);
    const struct mark *marks = (const struct mark *)bands->marks->data;
    json_t *episodes = json_array();
    for (size_t i = 0, step = (count - 1) / bands->most_episodes + 1; i < count; i += step) {
        size_t joined = MIN(step, count - i);
        json_array_append_new(
            episodes,
            json_pack("{so so so}", "start_ns", value_integer(marks[i].span.start_ns), "end_ns",
                      value_integer(marks[i + joined - 1].span.end_ns), "text",
                      joined > 1 ? json_sprintf("%zu episodes, and the gaps between", joined)
                                 : value_text(marks[i].text)));
    }
    json_array_append_new(bands->list, json_pack("{so ss so}", "name", value_text(name), "kind",
                                                 kind, "episodes", episodes));
    g_array_set_size(bands->marks, 0);
}

char *bands_lock_name(const struct recording *recording, const struct convoy *convoy)
{
    if (convoy->symbol)
        return g_strdup(convoy->symbol);
    if (convoy->address)
        return g_strdup_printf("0x%" PRIx64, convoy->address);
    return g_strconcat("the lock in ", recording->symbols[convoy->site].name, NULL);
}

static void add_convoy(const struct bands *bands, const struct convoy *convoy)
{
    for (size_t i = 0; i < convoy->episodes->len; i++) {
        const struct episode *episode = &g_array_index(convoy->episodes, struct episode, i);
        add_mark(bands, (struct span){episode->start_ns, episode->end_ns},
                 g_strdup_printf("%u threads waited for %s in all", episode->threads,
                                 words_duration(episode->wasted_ns).text));
    }
    g_autofree char *lock = bands_lock_name(bands->analysis->recording, convoy);
    g_autofree char *name = g_strconcat("convoy on ", lock, NULL);
    end_band(bands, name, kind_names[convoy->kind == LOCK_FUTEX ? KIND_LOCK : KIND_SPIN]);
}

static void add_memory(const struct bands *bands)
{
    const GArray *episodes = memory_of(bands->analysis)->episodes;
    for (size_t i = 0; i < episodes->len; i++) {
        const struct memory_episode *episode = &g_array_index(episodes, struct memory_episode, i);
        add_mark(bands, episode->span, g_strdup(memory_verdict_names[episode->verdict]));
    }
    end_band(bands, "memory", "episode");

    g_autoptr(GArray) stolen = memory_steal_episodes(bands->analysis);
    for (size_t i = 0; i < stolen->len; i++)
        add_mark(bands, g_array_index(stolen, struct span, i), g_strdup("the host took CPU time"));
    end_band(bands, "steal", "episode");
}

static void add_phases(const struct bands *bands)
{
    const struct phases *phases = phases_of(bands->analysis);
    for (size_t i = 0; phases && phases->list->len > 1 && i < phases->list->len; i++) {
        const struct phase *phase = &g_array_index(phases->list, struct phase, i);
        g_auto(Wording) wording = wording_of(bands->analysis->recording, 0, phase->summary);
        add_mark(bands, phase->span, wording_summary(&wording));
    }
    end_band(bands, "phases", "phase");
}

json_t *bands_json(struct analysis *analysis, size_t most_convoys, size_t most_episodes)
{
    g_autoptr(GArray) marks = g_array_new(false, false, sizeof(struct mark));
    g_array_set_clear_func(marks, mark_clear);
    const struct bands bands = {analysis, most_episodes, json_array(), marks};
    const GArray *convoys = convoys_of(analysis);
    for (size_t i = 0; i < MIN(convoys->len, most_convoys); i++)
        add_convoy(&bands, &g_array_index(convoys, struct convoy, i));
    add_memory(&bands);
    add_phases(&bands);
    return bands.list;
}
