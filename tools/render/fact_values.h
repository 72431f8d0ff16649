// Facts as JSON: their data, and the words for them. Each function returns a new reference.
#pragma once

#include "analyzers/findings.h"
#include "tools/render/values.h"

// An entry of the section `findings`.
json_t *value_finding(const struct recording *recording, const struct finding *finding);

// {code, pid, figures, name, what, why}, for what was or was not examined.
json_t *value_scope(const struct recording *recording, const struct notice *notice);

// [{code, pid, figures, text}], from struct notice. `recording` may be NULL, as for wording_of.
json_t *value_warnings(const struct recording *recording, const GArray *notices);

// {code, pid, figures, text, subject, kind, time_ns}, for a note that the recording holds.
json_t *value_note(const struct recording *recording, const struct note *note);

// [{code, ...its figures}], from struct fact. The list may be NULL.
json_t *value_facts(const struct recording *recording, const GPtrArray *facts);

// All of a fact's words, on one line.
json_t *value_sentence(const struct recording *recording, const struct fact *fact);
