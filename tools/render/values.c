#include "tools/render/values.h"

#include "analyzers/pauses/attribution.h"
#include "analyzers/tally.h"
#include "tools/render/terminal_text.h"

#include <math.h>

json_t *value_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;
    g_autofree char *valid = terminal_text(text);
    return json_string(valid);
}

json_t *value_integer(int64_t number)
{
    return number == NONE ? json_null() : json_integer(number);
}

json_t *value_real(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *value_symbol(const struct recording *recording, uint32_t symbol_id)
{
    return value_text(recording->symbols[symbol_id].name);
}

static json_t *stack_names(const struct recording *recording, uint32_t stack_id)
{
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    recording_stack_symbols(recording, stack_id, symbols);
    json_t *names = json_array();
    for (guint i = 0; i < symbols->len; i++)
        json_array_append_new(names, value_symbol(recording, g_array_index(symbols, uint32_t, i)));
    return names;
}

json_t *value_stack(const struct recording *recording, uint32_t stack_id)
{
    return stack_id ? stack_names(recording, stack_id) : json_null();
}

static json_t *value_shares(const struct analysis *analysis, const GArray *shares, const char *key,
                            json_t *(*name)(const struct recording *, uint32_t))
{
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, shares->len); i++) {
        struct share share = g_array_index(shares, struct share, i);
        json_array_append_new(list, json_pack("{so so}", key, name(analysis->recording, share.id),
                                              "ns", value_integer(share.ns)));
    }
    return list;
}

json_t *value_stack_shares(const struct analysis *analysis, const GArray *shares)
{
    return value_shares(analysis, shares, "stack", stack_names);
}

json_t *value_symbol_shares(const struct analysis *analysis, const GArray *shares)
{
    return value_shares(analysis, shares, "symbol", value_symbol);
}

json_t *value_symbol_times(const struct analysis *analysis, const GArray *symbols)
{
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, symbols->len); i++) {
        struct symbol_time time = g_array_index(symbols, struct symbol_time, i);
        const char *name = charge_symbol_name(analysis->recording, time.symbol_id);
        json_array_append_new(list, json_pack("{so so so}", "symbol", value_text(name), "self_ns",
                                              value_integer(time.self_ns), "total_ns",
                                              value_integer(time.total_ns)));
    }
    return list;
}

json_t *value_pause_evidence(struct analysis *analysis)
{
    const struct knowledge *known = &timeline_of(analysis)->pauses;
    return json_string(
        evidence_names[known->covered->len ? known->evidence : EVIDENCE_LOWER_BOUND]);
}

json_t *value_object(const struct member *members, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, members[i].key, members[i].value);
    return object;
}

json_t *value_column(const json_t *list, const char *key)
{
    json_t *column = json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        json_array_append(column, json_object_get(json_array_get(list, i), key));
    return column;
}

int64_t member_integer(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return json_is_integer(member) ? json_integer_value(member) : NONE;
}

double member_real(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return json_is_number(member) ? json_number_value(member) : NAN;
}

const char *member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

char *member_list(const json_t *object, const char *key)
{
    const json_t *list = json_object_get(object, key);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(list); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "",
                               json_string_value(json_array_get(list, i)));
    return g_string_free(text, false);
}

struct words_clock member_clock(const json_t *recording)
{
    return words_clock(member_integer(recording, "origin_ns"), member_integer(recording, "wall_ns"),
                       member_integer(recording, "length_ns"));
}

void value_print(const json_t *document)
{
    json_dumpf(document, stdout, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    putchar('\n');
}
