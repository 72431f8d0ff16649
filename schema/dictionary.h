// Gives each distinct module, symbol, file, frame, stack, outsider and resource one id, and writes
// its row once. Every look-up takes O(1) time; a stack's takes O(depth).
#pragma once

#include "schema/writer.h"

struct dictionary;

struct dictionary *dictionary_new(struct writer *writer);
void dictionary_free(struct dictionary *dictionary);
typedef struct dictionary Dictionary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dictionary, dictionary_free)

// `build_id` may be NULL. `generation` tells apart modules that are otherwise alike, as JIT code
// is.
uint32_t dictionary_module(struct dictionary *dictionary, enum module_kind kind, const char *path,
                           const char *build_id, uint64_t generation);

// `raw_name` may be NULL.
uint32_t dictionary_symbol(struct dictionary *dictionary, uint32_t module_id, const char *name,
                           const char *raw_name);

uint32_t dictionary_source_file(struct dictionary *dictionary, const char *path);

// Its id is ignored.
uint32_t dictionary_outsider(struct dictionary *dictionary, const struct outsider *outsider);

// `name` may be NULL.
uint32_t dictionary_resource(struct dictionary *dictionary, enum resource_kind kind,
                             const char *name);

// `is_new` says whether the frame still needs its TABLE_FRAME_NAME rows.
uint32_t dictionary_frame(struct dictionary *dictionary, uint32_t module_id, uint64_t address,
                          bool *is_new);

// A frame that is known by its symbol alone, as in an import. It is named here.
uint32_t dictionary_named_frame(struct dictionary *dictionary, uint32_t module_id,
                                uint32_t symbol_id);

// The same with a place in the source. `file_id` and `line` are 0 if unknown.
uint32_t dictionary_source_frame(struct dictionary *dictionary, uint32_t module_id,
                                 uint32_t symbol_id, uint32_t file_id, int line);

// `frame_ids` are leaf first. Returns 0 for no frames.
uint32_t dictionary_stack(struct dictionary *dictionary, const uint32_t *frame_ids, size_t count,
                          enum stack_mark mark);

// How many entries it holds.
size_t dictionary_size(const struct dictionary *dictionary);

// Empties it, which bounds its memory: what is seen again gets a new id and a new row. Whoever
// keeps ids from it must drop them, since a flight recorder then deletes rows that nothing uses.
void dictionary_forget(struct dictionary *dictionary);
