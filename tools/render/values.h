// Makes and reads the JSON values that sections share. Each maker returns a new reference, so it
// suits json_pack's "o".
#pragma once

#include "analyzers/analysis.h"
#include "analyzers/words.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

// Null for NULL. Bytes that are not UTF-8 become \xNN, where jansson would refuse the whole text.
json_t *value_text(const char *text);
// Null for NONE.
json_t *value_integer(int64_t number);
// Null for NAN and infinities.
json_t *value_real(double number);
json_t *value_symbol(const struct recording *recording, uint32_t symbol_id);
// Names, leaf first; null for stack 0.
json_t *value_stack(const struct recording *recording, uint32_t stack_id);
// [{stack, ns}] from struct share by stack id, cut at --top. Stack 0 is ["[unknown]"] here.
json_t *value_stack_shares(const struct analysis *analysis, const GArray *shares);
// [{symbol, ns}] from struct share by symbol id, likewise.
json_t *value_symbol_shares(const struct analysis *analysis, const GArray *shares);
// [{symbol, self_ns, total_ns}] from charges_symbols, likewise.
json_t *value_symbol_times(const struct analysis *analysis, const GArray *symbols);
// The evidence of a process's pauses. Those that no source watched for are a lower bound.
json_t *value_pause_evidence(struct analysis *analysis);

struct member {
    const char *key;
    json_t *value;
};
// Takes over the members' values.
json_t *value_object(const struct member *members, size_t count);
// One member of each object in a list.
json_t *value_column(const json_t *list, const char *key);

// An object's member: NONE, NAN or NULL if it is null or absent, or if `object` is.
int64_t member_integer(const json_t *object, const char *key);
double member_real(const json_t *object, const char *key);
const char *member_text(const json_t *object, const char *key);
// The texts of a list, with commas between them. Free it with g_free.
char *member_list(const json_t *object, const char *key);
// The clock of the section `recording`.
struct words_clock member_clock(const json_t *recording);

// Prints a document and a newline to stdout, in ASCII, so that no name can steer a terminal.
void value_print(const json_t *document);
