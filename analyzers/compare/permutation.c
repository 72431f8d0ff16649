#include "analyzers/compare/permutation.h"

#include <glib.h>
#include <math.h>

#define MOST_DEALS 10000
// Sums of the same terms in another order must tie.
#define ROUNDING 1e-9

struct entry {
    struct trial *trial;
    double *scores;  // the values' logarithms, scaled to a sum of 0 and a sum of squares of 1
    double total;    // of the values
    double observed; // its statistic in the real deal
    size_t matched;  // the deals that did as well
};

struct deal {
    size_t *runs; // the first `first_count` are the first group
    size_t first_count, count;
};

static double deal_count(size_t first_count, size_t second_count)
{
    double count = 1;
    for (size_t i = 1; i <= first_count; i++)
        count = count * (double)(second_count + i) / (double)i;
    return count;
}

double permutation_least_p(size_t first_count, size_t second_count)
{
    // Groups of one size part as well when they change places.
    double ties = first_count == second_count ? 2 : 1;
    return fmax(ties / deal_count(first_count, second_count), 1.0 / MOST_DEALS);
}

// The first group's next combination, in lexical order. There must be one.
static void deal_advance(struct deal *deal)
{
    size_t at = deal->first_count - 1;
    while (deal->runs[at] == deal->count - deal->first_count + at)
        at--;
    for (size_t run = deal->runs[at] + 1; at < deal->first_count; at++, run++)
        deal->runs[at] = run;
}

static void deal_shuffle(struct deal *deal, GRand *random)
{
    for (size_t i = 0; i < deal->first_count; i++) {
        size_t other = g_rand_int_range(random, (gint32)i, (gint32)deal->count);
        size_t run = deal->runs[other];
        deal->runs[other] = deal->runs[i];
        deal->runs[i] = run;
    }
}

// Rises with Student's t, and alike for every figure, since their scores have one scale.
static double statistic(const struct entry *entry, const struct deal *deal)
{
    double score = 0, sum = 0;
    for (size_t i = 0; i < deal->first_count; i++) {
        score += entry->scores[deal->runs[i]];
        sum += entry->trial->values[deal->runs[i]];
    }
    bool matters = tolerance_parts(entry->trial->tolerance, sum / deal->first_count,
                                   (entry->total - sum) / (deal->count - deal->first_count));
    return matters ? fabs(score) : 0;
}

static struct entry entry_of(struct trial *trial, const struct deal *real)
{
    struct entry entry = {trial, g_new(double, real->count)};
    double mean = 0, squares = 0;
    for (size_t run = 0; run < real->count; run++) {
        entry.total += trial->values[run];
        entry.scores[run] = log(trial->values[run] + trial->tolerance.amount);
        mean += entry.scores[run] / real->count;
    }
    for (size_t run = 0; run < real->count; run++)
        squares += pow(entry.scores[run] - mean, 2);
    for (size_t run = 0; run < real->count; run++)
        entry.scores[run] = squares > 0 ? (entry.scores[run] - mean) / sqrt(squares) : 0;
    entry.observed = statistic(&entry, real);
    return entry;
}

static void entry_clear(void *entry)
{
    g_free(((struct entry *)entry)->scores);
}

static int weakest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->observed > b->observed) - (a->observed < b->observed);
}

// A figure's rivals are those that are no stronger in the real deal, for a stronger one that has
// truly changed should not hide it.
static void count_matches(GArray *entries, const struct deal *deal)
{
    double best = 0;
    for (size_t i = 0; i < entries->len; i++) {
        struct entry *entry = &g_array_index(entries, struct entry, i);
        best = fmax(best, statistic(entry, deal));
        entry->matched += best >= entry->observed - ROUNDING;
    }
}

void permutation_test(struct trial *trials, size_t trial_count, size_t first_count,
                      size_t second_count)
{
    size_t count = first_count + second_count;
    g_autofree size_t *runs = g_new0(size_t, count);
    for (size_t run = 0; run < count; run++)
        runs[run] = run;
    struct deal deal = {runs, first_count, count};

    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct entry));
    g_array_set_clear_func(entries, entry_clear);
    for (size_t i = 0; i < trial_count; i++) {
        struct entry entry = entry_of(&trials[i], &deal);
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, weakest_first);

    double possible = deal_count(first_count, second_count);
    size_t deals = (size_t)fmin(possible, MOST_DEALS);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    count_matches(entries, &deal);
    for (size_t i = 1; i < deals; i++) {
        if (possible > MOST_DEALS)
            deal_shuffle(&deal, random);
        else
            deal_advance(&deal);
        count_matches(entries, &deal);
    }

    // No figure is surer than a stronger one.
    double p = 0;
    for (size_t i = entries->len; i-- > 0;) {
        struct entry *entry = &g_array_index(entries, struct entry, i);
        p = fmax(p, (double)entry->matched / deals);
        entry->trial->p = p;
    }
}
