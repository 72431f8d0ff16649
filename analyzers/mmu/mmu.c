// As a window slides, the time lost in it changes at a steady rate until one of its edges meets a
// step. So the extremes are at those meetings, and between two of them the window's utilization is
// spread evenly over a range, which gives the quantiles with no sampling.
#include "analyzers/mmu/mmu.h"

#include <math.h>

enum { BINS = 1000, STRETCH_MEETINGS = 2048 };

const double mmu_quantiles[QUANTILES] = {0.999, 0.99, 0.95};

GArray *steps_new(int64_t start_ns)
{
    GArray *steps = g_array_new(false, false, sizeof(struct step));
    g_array_append_vals(steps, &(struct step){start_ns, 1, 0}, 1);
    return steps;
}

static inline double lost_until(const struct step *step, int64_t time_ns)
{
    return step->lost_ns + (1 - step->utilization) * (double)(time_ns - step->start_ns);
}

void steps_set(GArray *steps, int64_t time_ns, double utilization)
{
    struct step *last = &g_array_index(steps, struct step, steps->len - 1);
    if (time_ns > last->start_ns) {
        struct step step = {time_ns, utilization, lost_until(last, time_ns)};
        if (utilization != last->utilization)
            g_array_append_val(steps, step);
    } else if (steps->len > 1 && last[-1].utilization == utilization) {
        g_array_set_size(steps, steps->len - 1);
    } else {
        last->utilization = utilization;
    }
}

// A long recording has millions of steps, so there is no second array. They move up by as many as
// the pauses can add, and are set again from the front.
void steps_stop(GArray *steps, const GArray *stopped)
{
    guint count = steps->len, room = 2 * stopped->len + 1, next = 0;
    g_array_set_size(steps, count + room);
    struct step *front = (struct step *)steps->data;
    const struct step *all = memmove(front + room, front, count * sizeof *front);
    *front = (struct step){all[0].start_ns, 1};
    steps->len = 1;
    for (guint i = 0; i < stopped->len; i++) {
        struct span pause = g_array_index(stopped, struct span, i);
        for (; next < count && all[next].start_ns <= pause.start_ns; next++)
            steps_set(steps, all[next].start_ns, all[next].utilization);
        steps_set(steps, pause.start_ns, 0);
        while (next < count && all[next].start_ns <= pause.end_ns)
            next++;
        steps_set(steps, pause.end_ns, next ? all[next - 1].utilization : 1);
    }
    for (; next < count; next++)
        steps_set(steps, all[next].start_ns, all[next].utilization);
}

GArray *steps_within(const GArray *steps, const GArray *covered, int64_t start_ns)
{
    const struct step *all = (const struct step *)steps->data;
    GArray *result = steps_new(start_ns);
    for (guint i = 0, now = 0; i < covered->len; i++) {
        struct span span = g_array_index(covered, struct span, i);
        while (now + 1 < steps->len && all[now + 1].start_ns <= span.start_ns)
            now++;
        steps_set(result, span.start_ns, all[now].utilization);
        for (; now + 1 < steps->len && all[now + 1].start_ns < span.end_ns; now++)
            steps_set(result, all[now + 1].start_ns, all[now + 1].utilization);
        steps_set(result, span.end_ns, 1);
    }
    return result;
}

GArray *steps_least(const GArray *a, const GArray *b)
{
    const struct step *x = (const struct step *)a->data, *x_last = x + a->len - 1;
    const struct step *y = (const struct step *)b->data, *y_last = y + b->len - 1;
    GArray *result = steps_new(x->start_ns);
    for (int64_t now_ns = x->start_ns; now_ns < INT64_MAX;) {
        while (x < x_last && x[1].start_ns <= now_ns)
            x++;
        while (y < y_last && y[1].start_ns <= now_ns)
            y++;
        steps_set(result, now_ns, MIN(x->utilization, y->utilization));
        now_ns =
            MIN(x < x_last ? x[1].start_ns : INT64_MAX, y < y_last ? y[1].start_ns : INT64_MAX);
    }
    return result;
}

// The step that holds `time_ns`.
static const struct step *step_at(const GArray *steps, int64_t time_ns)
{
    const struct step *all = (const struct step *)steps->data;
    size_t low = 0, high = steps->len;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(all[middle].start_ns <= time_ns ? &low : &high) = middle;
    }
    return &all[low];
}

// For how long the sliding window has each utilization. The last bin is for exactly 1.
struct histogram {
    double ns[BINS + 1];
    double slope[BINS + 2]; // differences of what each bin gets besides, from ranges that span it
};

static inline void spread(struct histogram *histogram, double from, double to, double length_ns)
{
    // The nudge keeps a value such as 0.7, which has no exact double, out of the bin below.
    double low = MIN(from, to) * BINS + 1e-6, high = MAX(from, to) * BINS + 1e-6;
    int first = (int)low, last = (int)high;
    if (first == last) {
        histogram->ns[first] += length_ns;
        return;
    }
    double density = length_ns / (high - low);
    histogram->ns[first] += density * (first + 1 - low);
    histogram->ns[last] += density * (high - last);
    histogram->slope[first + 1] += density;
    histogram->slope[last] -= density;
}

static void find_quantiles(struct histogram *histogram, struct mmu *mmu)
{
    double total_ns = 0, level = 0;
    for (int bin = 0; bin <= BINS; bin++) {
        level += histogram->slope[bin];
        histogram->ns[bin] += level;
        total_ns += histogram->ns[bin];
    }
    for (int i = 0; i < QUANTILES; i++) {
        int bin = 0;
        for (double below_ns = 0; total_ns > 0 && bin < BINS; bin++)
            if ((below_ns += histogram->ns[bin]) > total_ns * (1 - mmu_quantiles[i]))
                break;
        mmu->quantiles[i] = MAX((double)bin / BINS, mmu->worst[0].utilization);
    }
}

// The windows that start from first_ns to last_ns inclusive, and the worst of them.
struct stretch {
    int64_t first_ns, last_ns, worst_ns;
    double utilization;
};

// Slides the window from `first_ns` to `last_ns`, and appends a stretch now and then, so that a
// part of the way can be ruled out later without going over all of it again.
static void slide(const GArray *steps, int64_t window_ns, int64_t first_ns, int64_t last_ns,
                  struct histogram *histogram, GArray *stretches)
{
    const struct step *final = &g_array_index(steps, struct step, steps->len - 1);
    const struct step *left = step_at(steps, first_ns),
                      *right = step_at(steps, first_ns + window_ns);
    const double per_ns = 1.0 / (double)window_ns;
    struct stretch stretch = {first_ns, .utilization = INFINITY};
    double before = NAN;
    int64_t before_ns = first_ns;
    for (int64_t now_ns = first_ns, meetings = 1;; meetings++) {
        double lost = (lost_until(right, now_ns + window_ns) - lost_until(left, now_ns)) * per_ns;
        double utilization = CLAMP(1 - lost, 0.0, 1.0);
        // Rounding must not make a later window seem worse than an equal one.
        if (utilization < stretch.utilization - 1e-12) {
            stretch.utilization = utilization;
            stretch.worst_ns = now_ns;
        }
        if (histogram && now_ns > before_ns)
            spread(histogram, before, utilization, (double)(now_ns - before_ns));
        if (now_ns == last_ns || meetings % STRETCH_MEETINGS == 0) {
            stretch.last_ns = now_ns;
            g_array_append_val(stretches, stretch);
            stretch = (struct stretch){now_ns, now_ns, now_ns, utilization};
        }
        if (now_ns == last_ns)
            return;

        before = utilization;
        before_ns = now_ns;
        int64_t left_ns = left < final ? left[1].start_ns : INT64_MAX;
        int64_t right_ns = right < final ? right[1].start_ns - window_ns : INT64_MAX;
        now_ns = MIN(MIN(left_ns, right_ns), last_ns);
        left += left_ns == now_ns;
        right += right_ns == now_ns;
    }
}

static const struct stretch *worst_stretch(const GArray *stretches)
{
    const struct stretch *worst = NULL;
    for (guint i = 0; i < stretches->len; i++) {
        const struct stretch *stretch = &g_array_index(stretches, struct stretch, i);
        if (!worst || stretch->utilization < worst->utilization - 1e-12)
            worst = stretch;
    }
    return worst;
}

// The stretches without the windows that overlap `taken`.
static GArray *rule_out(const GArray *stretches, const GArray *steps, struct window taken)
{
    int64_t window_ns = span_length(taken.span);
    // One long stall would otherwise supply all the worst windows, side by side.
    const struct step *final = &g_array_index(steps, struct step, steps->len - 1);
    for (const struct step *step = step_at(steps, taken.span.end_ns - 1);
         step->utilization <= taken.utilization + 1e-9 && step < final; step++)
        taken.span.end_ns = MAX(taken.span.end_ns, step[1].start_ns);

    int64_t before_ns = taken.span.start_ns - window_ns, after_ns = taken.span.end_ns;
    GArray *rest = g_array_new(false, false, sizeof(struct stretch));
    for (guint i = 0; i < stretches->len; i++) {
        struct stretch stretch = g_array_index(stretches, struct stretch, i);
        if (stretch.last_ns <= before_ns || stretch.first_ns >= after_ns) {
            g_array_append_val(rest, stretch);
            continue;
        }
        if (stretch.first_ns <= before_ns)
            slide(steps, window_ns, stretch.first_ns, before_ns, NULL, rest);
        if (stretch.last_ns >= after_ns)
            slide(steps, window_ns, after_ns, stretch.last_ns, NULL, rest);
    }
    return rest;
}

struct mmu mmu_measure(const GArray *steps, const GArray *covered, int64_t window_ns)
{
    struct histogram histogram = {0};
    g_autoptr(GArray) stretches = g_array_new(false, false, sizeof(struct stretch));
    for (guint i = 0; i < covered->len; i++) {
        struct span span = g_array_index(covered, struct span, i);
        if (span_length(span) >= window_ns)
            slide(steps, window_ns, span.start_ns, span.end_ns - window_ns, &histogram, stretches);
    }

    struct mmu mmu = {0};
    for (const struct stretch *worst; (worst = worst_stretch(stretches));) {
        struct window window = {{worst->worst_ns, worst->worst_ns + window_ns},
                                round(worst->utilization * 1e12) / 1e12};
        if (mmu.worst_count > 0 && window.utilization == 1)
            break;
        mmu.worst[mmu.worst_count++] = window;
        if (mmu.worst_count == WORST_WINDOWS || window.utilization == 1)
            break;
        g_autoptr(GArray) all = stretches;
        stretches = rule_out(all, steps, window);
    }
    find_quantiles(&histogram, &mmu);
    return mmu;
}
