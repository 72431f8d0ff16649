// Something to tell the user, as data: a code and its figures. catalog.h has the words for it.
#pragma once

#include "analyzers/words.h"

enum figure_type {
    // These three add up when facts are merged.
    FIGURE_COUNT,
    FIGURE_TOTAL, // ns
    FIGURE_SHARE,

    FIGURE_INTEGER,
    FIGURE_ADDRESS,
    FIGURE_DURATION, // ns
    FIGURE_INSTANT,  // on the recording's clock
    FIGURE_NUMBER,   // told with all its digits
    FIGURE_MEASURE,  // told with three, and its unit
    FIGURE_FLAG,
    FIGURE_TEXT, // a name, or a word of an enum
    FIGURE_STACK,
    FIGURE_FACTS,
};

// NONE, NAN, NULL, stack 0 and an empty list stand for what is unknown, or too small to matter.
struct fact_figure {
    const char *name; // a literal; its key in the JSON
    enum figure_type type;
    enum measure_unit unit; // of a FIGURE_MEASURE
    union {
        int64_t integer; // also a flag, and a stack's id
        struct {
            double real, whole; // a share is real / whole
        };
        const char *text; // a literal, or the recording's
        GPtrArray *facts; // owned
    };
};

struct fact {
    const char *code; // a literal, such as "straggler.asleep"
    size_t figure_count;
    struct fact_figure figures[];
};

// FACT("frozen", figure_total("total_ns", ns), ...) is a new fact, which owns its figures' lists.
#define FACT(code, ...) fact_new(code, (const struct fact_figure[]){__VA_ARGS__ __VA_OPT__(, ){0}})

// `figures` end with one that has no name.
struct fact *fact_new(const char *code, const struct fact_figure *figures);
// Facts are counted references. Both accept NULL.
struct fact *fact_ref(const struct fact *fact);
void fact_unref(struct fact *fact);
typedef struct fact Fact;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fact, fact_unref)

// An empty list that owns the facts put in it.
GPtrArray *facts_new(void);
// A list that takes over one fact; an empty one for NULL.
GPtrArray *facts_of_one(struct fact *fact);

// A new fact like `lead`, to whose counts, totals and shares those of `other` are added.
struct fact *fact_sum(const struct fact *lead, const struct fact *other);
bool fact_equal(const struct fact *a, const struct fact *b);

// NULL if the fact has no such figure.
const struct fact_figure *fact_find(const struct fact *fact, const char *name);
// False for NULL, for what stands for the unknown, and for a flag that is not set.
bool figure_is_known(const struct fact_figure *figure);
// Of a share, a number or a measure. A share of nothing is 0.
double figure_real(const struct fact_figure *figure);

#define figure_count(key, n) ((struct fact_figure){key, FIGURE_COUNT, .integer = (n)})
#define figure_total(key, ns) ((struct fact_figure){key, FIGURE_TOTAL, .integer = (ns)})
#define figure_share(key, part, of)                                                                \
    ((struct fact_figure){key, FIGURE_SHARE, .real = (double)(part), .whole = (double)(of)})
#define figure_integer(key, n) ((struct fact_figure){key, FIGURE_INTEGER, .integer = (n)})
#define figure_address(key, address)                                                               \
    ((struct fact_figure){key, FIGURE_ADDRESS, .integer = (int64_t)(address)})
#define figure_duration(key, ns) ((struct fact_figure){key, FIGURE_DURATION, .integer = (ns)})
#define figure_instant(key, ns) ((struct fact_figure){key, FIGURE_INSTANT, .integer = (ns)})
#define figure_number(key, value) ((struct fact_figure){key, FIGURE_NUMBER, .real = (value)})
#define figure_measure(key, in, value)                                                             \
    ((struct fact_figure){key, FIGURE_MEASURE, in, .real = (value)})
#define figure_flag(key, set) ((struct fact_figure){key, FIGURE_FLAG, .integer = (bool)(set)})
#define figure_text(key, name) ((struct fact_figure){key, FIGURE_TEXT, .text = (name)})
#define figure_stack(key, id) ((struct fact_figure){key, FIGURE_STACK, .integer = (id)})
#define figure_facts(key, list) ((struct fact_figure){key, FIGURE_FACTS, .facts = (list)})
