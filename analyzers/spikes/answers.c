#include "analyzers/spikes/answers.h"

#include "analyzers/ranges.h"
#include "analyzers/spikes/blame.h"
#include "analyzers/spikes/engagement.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/homes.h"
#include "analyzers/timeline/waited_on.h"

// What an answer's thread did with a gap.
enum gap {
    GAP_FREE, // it was not seen to be held up
    GAP_WAIT, // it waited for something, as it would also wait for a stream's next piece
    GAP_WORK, // it worked, or was kept from working
};

// The rows of one answer, in order.
struct gaps {
    const struct resumption *rows;
    size_t count;
};

// A reply's first send.
struct reply {
    int64_t thread_id, time_ns;
};

static int compare_replies(const void *a, const void *b)
{
    const struct reply *left = a, *right = b;
    return time_compare(&left->thread_id, &right->thread_id)
               ?: time_compare(&left->time_ns, &right->time_ns);
}

// A new array of those that have rows, in that order.
static GArray *list_replies(const struct recording *recording)
{
    GArray *replies = g_array_new(false, false, sizeof(struct reply));
    for (size_t i = 0; i < recording->exchange_count; i++) {
        const struct exchange *row = &recording->exchanges[i];
        if (row->sender_id)
            g_array_append_vals(replies, &(struct reply){row->sender_id, row->end_ns}, 1);
    }
    g_array_sort(replies, compare_replies);
    return replies;
}

// When the sender next began another answer; INT64_MAX if it was not seen to.
static int64_t next_reply_ns(const GArray *replies, const struct resumption *row)
{
    const struct reply *all = (const struct reply *)replies->data,
                       sent = {row->sender_id, row->end_ns};
    size_t at = sorted_seek(all, replies->len, sizeof *all, &sent, compare_replies);
    return at < replies->len && all[at].thread_id == sent.thread_id ? all[at].time_ns : INT64_MAX;
}

// Whether the thread was engaged through nearly all of `span`. If so, `blame` says with what.
static bool is_held(struct analysis *all, uint32_t thread_id, struct span span, struct blame *blame)
{
    uint32_t process_id = all->recording->threads[thread_id].process_id;
    if (!thread_id || span_length(span) == 0 || !analysis_find(all, process_id) ||
        process_moves_tasks(all, process_id))
        return false;
    const struct delay delay = {span,
                                SPIKE_REQUESTS,
                                EVIDENCE_EXACT,
                                process_id,
                                thread_id,
                                .bound_ns = span.start_ns,
                                .engaged = thread_engaged(all, thread_id)};
    if (!delay_may_be_explained(&delay))
        return false;
    *blame = blame_of(all, &delay);
    return blame->own.kind != HOLD_CLIENT &&
           (double)blame->engaged_ns >= COINCIDENT_SHARE * (double)span_length(span);
}

// Such a thread waits for news at home and nowhere else.
static bool is_event_loop(struct analysis *all, uint32_t thread_id)
{
    uint32_t home_id = habit_of(all, thread_id)->home_stack_id;
    return waited_on_by_stack(all->recording, home_id).way == WAY_EPOLL;
}

static enum gap judge_gap(struct analysis *all, const struct resumption *row, struct blame *blame)
{
    struct span span = span_clip((struct span){row->start_ns, row->end_ns}, all->recording->range);
    if (!is_held(all, row->sender_id, span, blame))
        return GAP_FREE;
    if (2 * blame->worked_ns > span_length(span) || is_event_loop(all, row->sender_id))
        return GAP_WORK;
    const struct long_wait call = {.syscall = blame->own.syscall};
    enum way way = waited_on_by_row(all->recording, &call).way;
    // A wait for a condition is a long poll's, unless the connection's habits say otherwise.
    if (way == WAY_FUTEX)
        return row->quick_before >= SPIKE_RATIO ? GAP_WAIT : GAP_FREE;
    // A poll that times out is how an idle connection is kept.
    enum hold_kind kind = blame->own.kind;
    return kind == HOLD_PEER || kind == HOLD_PIPE || kind == HOLD_CHILD ||
                   (kind == HOLD_TIMER && way == WAY_TIMER)
               ? GAP_WAIT
               : GAP_FREE;
}

// Whether the thread went back to the same after the send, as for a stream's next piece. From
// `next_ns` it had another answer in hand.
static bool goes_back(struct analysis *all, const struct resumption *row, const struct blame *blame,
                      int64_t next_ns)
{
    int64_t gap_ns = span_length((struct span){row->start_ns, row->end_ns});
    int64_t seen_ns = span_length((struct span){row->end_ns, all->recording->range.end_ns});
    const struct span after = {row->end_ns, MIN(row->end_ns + MIN(gap_ns, seen_ns), next_ns)};
    struct blame then;
    return span_length(after) >= SLOW_REQUEST_NS && is_held(all, row->sender_id, after, &then) &&
           blames_agree(all->recording, blame, &then);
}

static struct gapped_answer answer_begun(const struct gaps *gaps)
{
    const struct resumption *first = gaps->rows, *last = first + gaps->count - 1;
    return (struct gapped_answer){
        {.span = {first->arrival_ns, first->replied_ns},
         .read_ns = first->read_ns == NONE
                        ? NONE
                        : CLAMP(first->read_ns, first->arrival_ns, first->replied_ns),
         .connection = first->connection,
         .quick_before = first->quick_before,
         .process_id = first->process_id,
         .listener_id = first->listener_id,
         .reader_id = first->reader_id,
         .sender_id = first->sender_id,
         .outcome = REQUEST_ANSWERED},
        first->replied_ns,
        last->end_ns,
        first->weight,
        last->number >= LEAST_TURNS};
}

static struct gapped_answer judge_answer(struct analysis *all, const struct gaps *gaps,
                                         const GArray *replies)
{
    struct gapped_answer answer = answer_begun(gaps);
    if (answer.is_stream || gaps->rows[gaps->count - 1].number != (int64_t)gaps->count)
        return answer;
    const struct resumption *last = NULL;
    struct blame last_blame;
    int64_t held_ns = 0;
    size_t counts[GAP_WORK + 1] = {0};
    for (const struct resumption *row = gaps->rows; row < gaps->rows + gaps->count; row++) {
        struct blame blame;
        enum gap gap = judge_gap(all, row, &blame);
        counts[gap]++;
        held_ns += gap == GAP_FREE ? 0 : row->end_ns - row->start_ns;
        // A stream that merely ran into a stall has much else behind it.
        if (gap != GAP_FREE &&
            (double)held_ns >= COINCIDENT_SHARE * (double)(row->end_ns - answer.replied_ns)) {
            last = row;
            last_blame = blame;
        }
    }
    // One wait may be a stall. More are a pace.
    bool is_paced = (counts[GAP_WAIT] > 0 && counts[GAP_WAIT] + counts[GAP_FREE] > 1) ||
                    (last && goes_back(all, last, &last_blame, next_reply_ns(replies, last)));
    if (last && !is_paced)
        answer.request.span.end_ns = last->end_ns;
    return answer;
}

// A recording may hold any numbers.
static bool is_sound(const struct resumption *row)
{
    return row->arrival_ns >= 0 && row->arrival_ns <= row->replied_ns &&
           row->replied_ns <= row->start_ns && row->start_ns < row->end_ns &&
           row->end_ns < INT64_MAX / 32 && row->weight > 0 && row->weight <= UINT32_MAX;
}

static int compare_answers(const struct resumption *left, const struct resumption *right)
{
    return time_compare(&left->connection, &right->connection)
               ?: time_compare(&left->replied_ns, &right->replied_ns);
}

static int compare_rows(const void *left, const void *right)
{
    return compare_answers(left, right) ?: time_compare(left, right);
}

// A new array of struct gaps. It borrows from `rows`, which it sorts.
static GArray *group_by_answer(GArray *rows)
{
    g_array_sort(rows, compare_rows);
    GArray *groups = g_array_new(false, false, sizeof(struct gaps));
    for (guint i = 0; i < rows->len; i++) {
        const struct resumption *row = &g_array_index(rows, struct resumption, i);
        if (i == 0 || compare_answers(row - 1, row) != 0)
            g_array_append_vals(groups, &(struct gaps){row}, 1);
        g_array_index(groups, struct gaps, groups->len - 1).count++;
    }
    return groups;
}

GArray *answers_with_gaps(struct analysis *all)
{
    const struct recording *recording = all->recording;
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct resumption));
    for (size_t i = 0; i < recording->resumption_count; i++)
        if (is_sound(&recording->resumptions[i]))
            g_array_append_vals(rows, &recording->resumptions[i], 1);
    g_autoptr(GArray) groups = group_by_answer(rows);
    g_autoptr(GArray) replies = groups->len ? list_replies(recording) : NULL;
    GArray *answers = g_array_new(false, false, sizeof(struct gapped_answer));
    for (guint i = 0; i < groups->len; i++) {
        const struct gapped_answer answer =
            judge_answer(all, &g_array_index(groups, struct gaps, i), replies);
        g_array_append_val(answers, answer);
    }
    return answers;
}

static void *senders_run(struct analysis *all)
{
    bool *has_gaps = g_new0(bool, all->recording->thread_count + 1);
    for (size_t i = 0; i < all->recording->resumption_count; i++)
        has_gaps[all->recording->resumptions[i].sender_id] = true;
    return has_gaps;
}

bool thread_may_stream(struct analysis *analysis, uint32_t thread_id)
{
    static const struct analyzer senders = {senders_run, g_free};
    const bool *has_gaps = analysis_result(analysis->all, &senders);
    return thread_id && has_gaps[thread_id] && !is_event_loop(analysis->all, thread_id);
}
