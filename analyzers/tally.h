// Adds up time by stack or by symbol.
#pragma once

#include "schema/recording.h"

struct share {
    uint32_t id;
    int64_t ns;
};

struct symbol_time {
    uint32_t symbol_id; // canonical
    int64_t self_ns, total_ns;
};

struct tally;

struct tally *tally_new(void);
void tally_free(struct tally *tally);
typedef struct tally Tally;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)

// O(1).
void tally_add(struct tally *tally, uint32_t id, int64_t ns);
int64_t tally_get(const struct tally *tally, uint32_t id);
int64_t tally_total(const struct tally *tally);
size_t tally_count(const struct tally *tally); // of its ids

// Adds exactly `ns` in all, in proportion to `weights`; nothing unless both are positive.
void tally_spread(struct tally *tally, const struct tally *weights, int64_t ns);

// These return new arrays, greatest first. This one has a struct share for each id.
GArray *tally_shares(const struct tally *tally);

// The rest take a tally by stack id, and walk each stack once.

// A struct share for each stack that reads differently: those that differ only in their addresses
// are added up under the id of the greatest.
GArray *tally_stacks(const struct tally *stacks, const struct recording *recording);
// A struct share for each stack_site.
GArray *tally_sites(const struct tally *stacks, const struct recording *recording);
// The greatest of tally_stacks that has this stack_site; 0 if there is none.
uint32_t tally_stack_of_site(const struct tally *stacks, const struct recording *recording,
                             uint32_t site);
// That stack of the greatest site, since one function may call many, each a little. The time is the
// site's. Both are 0 if the tally is empty.
struct share tally_leader(const struct tally *stacks, const struct recording *recording);
// A struct symbol_time for each symbol, by self time. Recursion counts once in a total.
GArray *tally_symbols(const struct tally *stacks, const struct recording *recording);

// The first stack that reads as this one does, of those that `readings` has been asked about.
GHashTable *stack_readings_new(void);
uint32_t stack_first_alike(GHashTable *readings, const struct recording *recording,
                           uint32_t stack_id);

// The canonical symbol of a stack's innermost function.
uint32_t stack_leaf(const struct recording *recording, uint32_t stack_id);
// That of its innermost function that is the program's own; if it has none, the innermost one in
// user space, else the leaf.
uint32_t stack_site(const struct recording *recording, uint32_t stack_id);
// The stack without its kernel frames, unless it has no others.
uint32_t stack_in_user_space(const struct recording *recording, uint32_t stack_id);
// Whether a JIT's code is anywhere on it.
bool stack_has_generated_code(const struct recording *recording, uint32_t stack_id);
// The system call that its kernel frames are in, by name; NULL if none, or it has no such frames.
const char *stack_syscall(const struct recording *recording, uint32_t stack_id);
// Whether a symbol is the program's own code: not the kernel's, a runtime's, or unknown.
bool symbol_is_own(const struct recording *recording, uint32_t symbol_id);
// Whether it is code that a runtime made, and that has no name.
bool symbol_is_unnamed_jit(const struct recording *recording, uint32_t symbol_id);

// The canonical symbol of the function that a stack's leaf frame really is, and not of one that was
// inlined into it.
uint32_t stack_function(const struct recording *recording, uint32_t stack_id);
