#include "analyzers/wording.h"

#include "analyzers/catalog.h"

static const struct entry *find_entry(const char *code)
{
    const struct entry *const tables[] = {catalog_findings, catalog_spikes, catalog_causes,
                                          catalog_notices};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (const struct entry *entry = tables[i]; entry->code; entry++)
            if (g_str_equal(entry->code, code))
                return entry;
    return NULL;
}

// A code's row, with what it takes from those above it.
static struct entry entry_of(const char *code)
{
    const struct entry *own = find_entry(code);
    g_assert(own);
    struct entry entry = *own;
    g_autofree char *above = g_strdup(code);
    for (char *dot; (dot = strrchr(above, '.'));) {
        *dot = '\0';
        const struct entry *parent = find_entry(above);
        if (!parent)
            continue;
        entry.headline = entry.headline ? entry.headline : parent->headline;
        entry.detail = entry.detail ? entry.detail : parent->detail;
        entry.topics = entry.advice ? entry.topics : parent->topics;
        entry.advice = entry.advice ? entry.advice : parent->advice;
    }
    return entry;
}

static void put_name(GString *text, const char *name)
{
    g_autoptr(GString) line = g_string_new(name);
    g_string_replace(line, "\n", "\\x0a", 0);
    g_string_append(text, line->str);
}

static bool expand(GString *text, const struct recording *recording, const struct fact *fact,
                   const char **template);

static void put_facts(GString *text, const struct recording *recording, const GPtrArray *facts,
                      const char *between)
{
    for (guint i = 0; i < facts->len; i++) {
        const struct fact *fact = facts->pdata[i];
        g_string_append(text, i ? between : "");
        expand(text, recording, fact, &(const char *){entry_of(fact->code).headline});
    }
}

// `figure` is known. `form` is what follows its name in the template.
static void put_figure(GString *text, const struct recording *recording,
                       const struct fact_figure *figure, const char *form)
{
    g_autofree char *stack = NULL;
    switch (figure->type) {
    case FIGURE_COUNT:
    case FIGURE_INTEGER:
    case FIGURE_FLAG:
        g_string_append_printf(text, "%" G_GINT64_FORMAT, figure->integer);
        if (*form == ':')
            g_string_append_printf(text, " %s%s", form + 1, words_plural(figure->integer));
        break;
    case FIGURE_ADDRESS:
        g_string_append_printf(text, "0x%" G_GINT64_MODIFIER "x", (uint64_t)figure->integer);
        break;
    case FIGURE_TOTAL:
    case FIGURE_DURATION:
        g_string_append(text, words_duration(figure->integer).text);
        break;
    case FIGURE_INSTANT:
        g_string_append(text,
                        words_instant(words_clock_of(&recording->header), figure->integer).text);
        break;
    case FIGURE_SHARE:
        g_string_append(text, words_percent(figure_real(figure)).text);
        break;
    case FIGURE_NUMBER:
        g_string_append_printf(text, "%.10g", figure->real);
        break;
    case FIGURE_MEASURE:
        g_string_append(text, words_measure(figure->unit, figure->real).text);
        break;
    case FIGURE_TEXT:
        put_name(text, figure->text);
        break;
    case FIGURE_STACK:
        stack = words_stack(recording, (uint32_t)figure->integer);
        put_name(text, stack);
        break;
    case FIGURE_FACTS:
        put_facts(text, recording, figure->facts, *form == '/' ? form + 1 : ", ");
        break;
    }
}

// Writes what stands between braces. Returns whether the figure is as it must be.
static bool put_field(GString *text, const struct recording *recording, const struct fact *fact,
                      const char *field)
{
    g_autofree char *name = g_strndup(field, strcspn(field, ":/?="));
    const char *form = field + strlen(name);
    const struct fact_figure *figure = fact_find(fact, name);
    if (!figure)
        g_critical("the fact %s has no figure %s", fact->code, name);
    bool known = figure_is_known(figure);
    g_autoptr(GString) value = g_string_new(known ? NULL : "[unknown]");
    if (known)
        put_figure(value, recording, figure, form);
    if (*form == '=')
        return known && g_str_equal(value->str, form + 1);
    if (*form != '?')
        g_string_append(text, value->str);
    return known;
}

// Writes a template up to its end, or to the end of the choice that it points into, and leaves it
// pointing there. Returns whether the figures outside brackets are as they must be.
static bool expand(GString *text, const struct recording *recording, const struct fact *fact,
                   const char **template)
{
    bool holds = true;
    while (**template && !strchr("|]", **template)) {
        char next = *(*template)++;
        if (next == '{') {
            g_autofree char *field = g_strndup(*template, strcspn(*template, "}"));
            *template += strlen(field) + 1;
            holds &= put_field(text, recording, fact, field);
        } else if (next == '[') {
            bool chosen = false;
            do {
                size_t before = text->len;
                if (expand(text, recording, fact, template) && !chosen)
                    chosen = true;
                else
                    g_string_truncate(text, before);
            } while (*(*template)++ == '|');
        } else {
            g_string_append_c(text, next);
        }
    }
    return holds;
}

// NULL if it comes to nothing.
static char *fill_in(const struct recording *recording, const struct fact *fact,
                     const char *template)
{
    if (!template)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    expand(text, recording, fact, &template);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    g_string_truncate(text, 0);
    for (char **line = lines; *line; line++)
        if (*g_strstrip(*line))
            g_string_append_printf(text, "%s%s", text->len ? "\n" : "", *line);
    return text->len ? g_strdup(text->str) : NULL;
}

// The runtime's own advice comes before that for all programs. NULL if there is none.
static const char *runtime_advice(const struct recording *recording, uint32_t process_id,
                                  const char *topics)
{
    if (!topics)
        return NULL;
    const char *const runtimes[] = {recording->processes[process_id].runtime, "native"};
    g_auto(GStrv) wanted = g_strsplit(topics, " ", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        for (char **topic = wanted; *topic; topic++)
            for (size_t row = 0; row < recording->advice_count; row++)
                if (g_strcmp0(recording->advice[row].runtime, runtimes[i]) == 0 &&
                    g_str_equal(recording->advice[row].topic, *topic))
                    return recording->advice[row].text;
    return NULL;
}

struct wording wording_of(const struct recording *recording, uint32_t process_id,
                          const struct fact *fact)
{
    struct entry entry = entry_of(fact->code);
    const char *advice = runtime_advice(recording, process_id, entry.topics);
    return (struct wording){fill_in(recording, fact, entry.headline),
                            fill_in(recording, fact, entry.detail),
                            advice ? g_strdup(advice) : fill_in(recording, fact, entry.advice)};
}

static bool has_several_pids(const struct recording *recording)
{
    for (uint32_t id = 2; id < recording->process_count; id++)
        if (recording->processes[id].pid != recording->processes[1].pid)
            return true;
    return false;
}

struct wording wording_of_finding(const struct recording *recording, const struct finding *finding)
{
    struct wording wording = wording_of(recording, finding->process_id, finding->fact);
    if (finding->felt) {
        g_autofree char *felt =
            fill_in(recording, finding->felt, entry_of(finding->felt->code).headline);
        g_autofree char *detail = wording.detail;
        wording.detail = g_strjoin("\n", felt, detail, NULL);
    }
    if (!has_several_pids(recording))
        return wording;
    const struct process *process = &recording->processes[finding->process_id];
    g_autoptr(Fact) subject =
        FACT("subject", figure_text("name", process->name), figure_integer("pid", process->pid),
             figure_count("processes", finding->process_ids->len));
    g_autofree char *lead = fill_in(recording, subject, entry_of(subject->code).headline);
    g_autofree char *headline = wording.headline;
    wording.headline = g_strconcat(lead, " ", headline, NULL);
    return wording;
}

char *wording_summary(const struct wording *wording)
{
    const char *const parts[] = {wording->headline, wording->detail, wording->advice};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i])
            g_string_append_printf(text, "%s%s", text->len ? " " : "", parts[i]);
    return g_strdelimit(g_string_free(text, false), "\n", ' ');
}

void wording_clear(struct wording *wording)
{
    g_free(wording->headline);
    g_free(wording->detail);
    g_free(wording->advice);
}
