#include "profiler/runtimes/probes/sites.h"

#include <inttypes.h>

// "stack", "cpu" and "comm" would mean something else in a filter.
static const char *const field_names[FIELD_COUNT] = {"site", "at",  "frame",  "link",   "status",
                                                     "task", "top", "value0", "value1", "begins"};

static struct site *site_at(const struct sites *sites, size_t index)
{
    return &g_array_index(sites->all, struct site, index);
}

bool action_wants_stack(const struct action *action)
{
    return (action->act == ACT_BEGIN && !action->of_sync) || action->act == ACT_RELEASE;
}

static int compare_actions(const void *left, const void *right)
{
    const struct action *a = left, *b = right;
    if (a->place.address != b->place.address)
        return a->place.address < b->place.address ? -1 : 1;
    if (a->act != b->act)
        return (int)a->act - (int)b->act;
    // A sync function that the pause's own jumps to ends at the same return, and must end first.
    return b->of_sync - a->of_sync;
}

static void choose_fetches(struct site *site)
{
    site->fetches[FIELD_PC] = call_fetches.pc;
    site->fetches[FIELD_SP] = call_fetches.sp;
    site->fetches[FIELD_LINK] = call_fetches.return_address;
    int slot = FIELD_VALUE0;
    for (size_t i = 0; i < site->action_count; i++) {
        if (site->actions[i].has_operand && slot <= FIELD_VALUE1)
            site->fetches[slot++] = site->actions[i].operand.fetch;
        if (site->actions[i].place.condition)
            site->fetches[FIELD_FLAGS] =
                instructions_condition_fetch(site->actions[i].place.condition);
        if (action_wants_stack(&site->actions[i]))
            site->fetches[FIELD_BEGINS] = "\\1";
    }
}

struct sites *sites_new(const GArray *actions, const struct directive *tasks)
{
    struct sites *sites = g_new(struct sites, 1);
    *sites = (struct sites){g_array_new(false, false, sizeof(struct site)),
                            g_array_copy((GArray *)actions),
                            .places = g_array_new(false, false, sizeof(struct uprobe_place)),
                            .beginnings = g_array_new(false, false, sizeof(struct uprobe_place))};
    g_array_sort(sites->actions, compare_actions);
    bool has_tasks = tasks && operand_parse(tasks->identity, NULL, &sites->identity) &&
                     operand_parse(tasks->stack_top, NULL, &sites->top);
    const struct action *sorted = (const void *)sites->actions->data;
    for (size_t next = 0; next < actions->len;) {
        struct site site = {sorted[next].place.address, &sorted[next]};
        for (; next < actions->len && sorted[next].place.address == site.address; next++)
            site.action_count++;
        choose_fetches(&site);
        site.fetches[FIELD_TASK] = has_tasks ? sites->identity.fetch : NULL;
        site.fetches[FIELD_TOP] = has_tasks ? sites->top.fetch : NULL;
        g_array_append_val(sites->all, site);
    }
    return sites;
}

void sites_free(struct sites *sites)
{
    g_array_unref(sites->all);
    g_array_unref(sites->actions);
    g_array_unref(sites->places);
    g_array_unref(sites->beginnings);
    g_free(sites);
}

static char *spell_fields(const struct site *site, size_t index)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, " %s=\\%zu:u64", field_names[FIELD_SITE], index);
    for (int i = FIELD_SITE + 1; i < FIELD_COUNT; i++)
        g_string_append_printf(text, " %s=%s:u64", field_names[i],
                               site->fetches[i] ? site->fetches[i] : "\\0");
    return g_string_free(text, false);
}

static bool locate(const struct site *site, const struct binary *binary,
                   struct tracefs_uprobe *uprobe)
{
    uint64_t semaphore = 0;
    for (size_t i = 0; i < site->action_count; i++)
        semaphore = MAX(semaphore, site->actions[i].semaphore);
    return binary_file_offset(binary, site->address, &uprobe->offset) &&
           (!semaphore || binary_file_offset(binary, semaphore, &uprobe->semaphore_offset));
}

const char *sites_define(struct sites *sites, struct tracefs *tracefs, struct binary *binary,
                         GError **error)
{
    g_autoptr(GArray) uprobes = g_array_new(false, false, sizeof(struct tracefs_uprobe));
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < sites->all->len; i++) {
        g_ptr_array_add(texts, spell_fields(site_at(sites, i), i));
        struct tracefs_uprobe uprobe = {.fields = texts->pdata[i]};
        if (!locate(site_at(sites, i), binary, &uprobe)) {
            g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT,
                        "the probe at 0x%" PRIx64 " lies outside the file",
                        site_at(sites, i)->address);
            return NULL;
        }
        g_array_append_val(uprobes, uprobe);
    }
    const char *event = tracefs_add_uprobes(tracefs, binary_fd(binary), (const void *)uprobes->data,
                                            uprobes->len, error);
    for (int i = 0; event && i < FIELD_COUNT; i++) {
        if (!tracefs_event_field(tracefs, event, field_names[i], &sites->layout[i], error)) {
            tracefs_remove_uprobes(tracefs, event);
            return NULL;
        }
    }
    return event;
}

const struct site *sites_read_tracepoint(const struct sites *sites, const struct hit *hit,
                                         uint64_t *fields)
{
    for (int i = 0; i < FIELD_COUNT; i++)
        if (!tracefs_field_read(sites->layout[i], hit->raw, hit->raw_bytes, &fields[i]))
            return NULL;
    return fields[FIELD_SITE] < sites->all->len ? site_at(sites, fields[FIELD_SITE]) : NULL;
}

// Adds one if there is none.
static struct uprobe_place *place_of(GArray *places, const struct site *site)
{
    struct uprobe_place place = {site->address % UPROBE_PAGE_BYTES};
    guint i = 0;
    while (i < places->len &&
           g_array_index(places, struct uprobe_place, i).page_offset != place.page_offset)
        i++;
    if (i == places->len)
        g_array_append_val(places, place);
    return &g_array_index(places, struct uprobe_place, i);
}

// As for site.words; 0 if the place has no room.
static uint8_t add_word(struct uprobe_place *place, struct uprobe_word word)
{
    for (uint32_t i = 0; i < place->word_count; i++)
        if (place->words[i].base == word.base && place->words[i].displacement == word.displacement)
            return i + 1;
    if (place->word_count == UPROBE_WORD_LIMIT)
        return 0;
    place->words[place->word_count++] = word;
    return place->word_count;
}

bool sites_place(struct sites *sites, GError **error)
{
    for (guint i = 0; i < sites->all->len; i++) {
        struct site *site = site_at(sites, i);
        struct uprobe_place *place = place_of(sites->places, site);
        for (int field = 0; field < FIELD_COUNT; field++) {
            int base;
            int64_t displacement;
            if (!site->fetches[field] ||
                !operand_in_memory(site->fetches[field], &base, &displacement))
                continue;
            site->words[field] =
                add_word(place, (struct uprobe_word){arch.saved_offsets[base], displacement});
            if (!site->words[field])
                return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                                  "the probes read too many words of memory");
        }
    }
    for (guint i = 0; i < sites->all->len; i++)
        if (site_at(sites, i)->fetches[FIELD_BEGINS])
            *place_of(sites->beginnings, site_at(sites, i)) =
                *place_of(sites->places, site_at(sites, i));
    return true;
}

static int compare_address(const void *address, const void *site)
{
    uint64_t a = *(const uint64_t *)address, b = ((const struct site *)site)->address;
    return (a > b) - (a < b);
}

const struct site *sites_read_place(const struct sites *sites, const struct space *space,
                                    const struct hit *hit, uint64_t *fields)
{
    uint64_t pc = hit->capture.registers.value[arch.pc];
    const struct mapping *mapping = space_find(space, pc);
    const struct site *site = mapping ? bsearch(&(uint64_t){pc - mapping->bias}, sites->all->data,
                                                sites->all->len, sizeof *site, compare_address)
                                      : NULL;
    for (int i = 0; site && i < FIELD_COUNT; i++) {
        fields[i] = 0;
        struct tracefs_field word = {(site->words[i] - 1) * sizeof *fields, sizeof *fields};
        if (site->words[i] && !tracefs_field_read(word, hit->raw, hit->raw_bytes, &fields[i]))
            return NULL;
        if (site->fetches[i] && !site->words[i])
            operand_fetch(site->fetches[i], &hit->capture, &fields[i]);
    }
    return site;
}

unsigned site_read_capture(const struct site *site, const struct capture *capture, uint64_t *fields)
{
    unsigned values = SITE_VALUES;
    for (int i = FIELD_COUNT; i-- > 0;) {
        fields[i] = 0;
        if (site->fetches[i] && !operand_fetch(site->fetches[i], capture, &fields[i]) &&
            i >= FIELD_VALUE0)
            values = i - FIELD_VALUE0;
    }
    return values;
}
