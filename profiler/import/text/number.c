#include "profiler/import/text/number.h"

#include "profiler/import/text/scan.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <math.h>
#include <pcre2.h>
#include <stdlib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_match_data, pcre2_match_data_free)

// The groups of the grammar, after the whole match.
enum { MINUS = 1, WHOLE, SEPARATOR, MARK, FRACTION, EXPONENT, UNIT, PARTS };

// Not GRegex, with which a table takes several times as long.
static void *compile_grammar(G_GNUC_UNUSED void *unused)
{
    static const char pattern[] =
        "^ (?: \\+ | (-|\u2212) )? (?= [.,]?\\d )"
        "( \\d{0,64} | [1-9]\\d{0,2} ([., ']|\u202f|\u2019) \\d{3} (?: \\3\\d{3} ){0,20} )"
        "(?: (?!\\3) ([.,]) (\\d{1,64}) )?"
        "(?: [eE] ([-+]?\\d{1,3}) )?"
        "[ \\t]*+ ([^-\\d:;,. ]*+) $";
    pcre2_code *grammar = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_EXTENDED,
                                        &(int){0}, &(size_t){0}, NULL);
    pcre2_jit_compile(grammar, PCRE2_JIT_COMPLETE);
    return grammar;
}

// Both ends of a part that is missing are PCRE2_UNSET.
struct part {
    size_t start, end;
};

static bool has(struct part part)
{
    return part.start != PCRE2_UNSET;
}

static void find_mark(const char *text, const struct part *parts, struct number *number)
{
    size_t whole = parts[WHOLE].end - parts[WHOLE].start;
    bool may_part_thousands = whole >= 1 && whole <= 3 && text[parts[WHOLE].start] != '0' &&
                              parts[FRACTION].end - parts[FRACTION].start == 3 &&
                              !has(parts[EXPONENT]);
    if (may_part_thousands)
        number->doubtful = text[parts[MARK].start];
    else if (has(parts[MARK]))
        number->mark = text[parts[MARK].start];
    else if (has(parts[SEPARATOR]) && strchr(".,", text[parts[SEPARATOR].start]))
        number->mark = text[parts[SEPARATOR].start] == '.' ? ',' : '.';
}

bool number_parse(const char *text, struct number *number)
{
    static GOnce grammar = G_ONCE_INIT;
    *number = (struct number){0};
    g_autoptr(pcre2_match_data) match = pcre2_match_data_create(PARTS, NULL);
    if (pcre2_match(g_once(&grammar, compile_grammar, NULL), (PCRE2_SPTR)text, strlen(text), 0, 0,
                    match, NULL) < 0)
        return false;
    const struct part *parts = (const struct part *)pcre2_get_ovector_pointer(match);
    find_mark(text, parts, number);
    number->unit = text + parts[UNIT].start;

    // We never set LC_NUMERIC, so strtold wants a point.
    char plain[256], *to = plain;
    for (size_t i = 0; i < parts[UNIT].start; i++) {
        bool in_exponent =
            has(parts[EXPONENT]) && i + 1 >= parts[EXPONENT].start && i < parts[EXPONENT].end;
        if (i == parts[MARK].start)
            *to++ = '.';
        else if (g_ascii_isdigit(text[i]) || in_exponent)
            *to++ = text[i];
    }
    *to = 0;
    number->value = strtold(plain, NULL) * (has(parts[MINUS]) ? -1 : 1);
    return isfinite((double)number->value);
}

struct instant instant_from_ns(long double ns)
{
    if (!(ns > -SCAN_LIMIT_NS && ns < WALL_LIMIT_NS))
        return (struct instant){NONE};
    return (struct instant){llroundl(ns), ns >= SCAN_LIMIT_NS};
}
