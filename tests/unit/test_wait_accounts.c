// The scheduler's accounts of one thread, run as plain C on written streams of its events, with the
// recorder's ledger behind them.
#include "profiler/bpf/waits/account.h"
#include "profiler/sources/waits/ledger.h"

#define US NS_PER_US
#define EPOCH_NS (1000 * NS_PER_S)

// A kernel with one thread, which has just been given a CPU.
struct model {
    struct task_counts counts;
    bool runs, is_queued;
    struct account account;
    struct wait_settings settings;
    uint64_t charged_rows;
    struct thread_ledger ledger;
    int64_t cpu_ns, runqueue_ns, preempted_ns, last_end_ns; // of the rows
    bool drops_totals;
    GString *waits, *times, *turns;
};

static struct model model_new(void)
{
    struct model model = {{EPOCH_NS, 7 * NS_PER_S, NS_PER_S, 40, 30},
                          .runs = true,
                          .settings = {1000 * US, UINT64_MAX, 10000 * US, .sample_shift = 62},
                          .waits = g_string_new(NULL),
                          .times = g_string_new(NULL),
                          .turns = g_string_new(NULL)};
    account_open(&model.account, &model.counts, PHASE_RUNNING, HOLD_NONE);
    return model;
}

static void model_clear(struct model *model)
{
    g_string_free(model->waits, true);
    g_string_free(model->times, true);
    g_string_free(model->turns, true);
}

static long in_us(uint64_t time_ns)
{
    return ((int64_t)time_ns - EPOCH_NS) / US;
}

static void send_totals(struct model *model, const struct totals_message *message)
{
    struct thread_time rows[LEDGER_ROWS];
    size_t count =
        model->drops_totals ? 0 : thread_ledger_add(&model->ledger, message, EPOCH_NS, rows);
    for (const struct thread_time *row = rows; row < rows + count; row++) {
        g_assert_cmpint(row->start_ns, >=, model->last_end_ns);
        g_assert_cmpint(row->cpu_ns + row->runqueue_ns, <=, row->end_ns - row->start_ns);
        model->last_end_ns = row->end_ns;
        model->cpu_ns += row->cpu_ns;
        model->runqueue_ns += row->runqueue_ns;
        g_assert_cmpint(row->preempted_ns, <=, row->runqueue_ns);
        model->preempted_ns += row->preempted_ns;
        g_string_append_printf(model->times, "%ld-%ld:%ld+%ld ", in_us(row->start_ns),
                               in_us(row->end_ns), row->cpu_ns / US, row->runqueue_ns / US);
    }
    struct long_turn turn;
    if (thread_ledger_turn(&model->ledger, message, EPOCH_NS, &turn))
        g_string_append_printf(model->turns, "%ld-%ld ", in_us(turn.start_ns), in_us(turn.end_ns));
}

static void send_absence(struct model *model, const struct absence *absence)
{
    g_string_append_printf(model->waits, "%ld-%ld-%ld%s%s ", in_us(absence->start_ns),
                           in_us(absence->ready_ns), in_us(absence->end_ns),
                           absence->woken_by == WOKEN_BY_TASK ? "w" : "",
                           absence->goes_on ? "..." : "");
}

static void take_news(struct model *model, enum news news, struct absence *absence,
                      enum phase phase)
{
    if (news == NEWS_GAP) {
        struct totals_message gap;
        account_resume(&model->account, &model->counts, phase, HOLD_NONE, &gap);
        g_string_append_printf(model->waits, "gap:%ld-%ld ", in_us(gap.run.time_ns),
                               in_us(gap.to.time_ns));
        send_totals(model, &gap);
    } else if (news == NEWS_ABSENCE &&
               absence_is_wanted(absence, &model->settings, model->charged_rows, 1)) {
        model->charged_rows +=
            absence_rows(absence, braked_threshold_ns(&model->settings, model->charged_rows));
        send_absence(model, absence);
    }
}

static void leave(struct model *model, enum phase phase, bool is_seen)
{
    model->runs = false;
    model->is_queued = phase == PHASE_PREEMPTED;
    model->counts.switches++;
    model->counts.sleeps += !model->is_queued;
    if (!is_seen)
        return;
    struct absence absence;
    struct totals_message message;
    enum news news = account_catch_up(&model->account, &model->counts, true, &absence);
    take_news(model, news, &absence, phase);
    if (news != NEWS_GAP && account_depart(&model->account, &model->counts, phase, HOLD_NONE,
                                           model->settings.bucket_ns, &message))
        send_totals(model, &message);
}

static void wake(struct model *model, enum woken_by by)
{
    uint64_t threshold_ns = braked_threshold_ns(&model->settings, model->charged_rows);
    model->account.woken_ns = model->counts.now_ns;
    model->account.woken_by =
        account_wants_waker(&model->account, model->counts.now_ns, threshold_ns) ? by
                                                                                 : WOKEN_BY_UNKNOWN;
}

static void report(struct model *model)
{
    struct totals_message message;
    account_report(&model->account, &model->counts, &message);
    send_totals(model, &message);
    if (model->runs)
        return;
    struct absence absence;
    account_absence(&model->account, model->counts.now_ns, model->is_queued, &absence);
    send_absence(model, &absence);
    model->account.reported = 1;
}

// An upper-case verb happens with no hook to tell of it.
static void step(struct model *model, int64_t time_ns, char verb, int64_t argument)
{
    uint64_t passed_ns = EPOCH_NS + time_ns - model->counts.now_ns;
    model->counts.now_ns += passed_ns;
    model->counts.cpu_ns += model->runs ? passed_ns : 0;
    model->counts.delay_ns += model->is_queued ? passed_ns : 0;
    bool is_seen = g_ascii_islower(verb);
    struct absence absence;
    switch (g_ascii_tolower(verb)) {
    case 's': // sleeps
        leave(model, PHASE_ASLEEP, is_seen);
        break;
    case 'u': // sleeps where no signal can wake it
        leave(model, PHASE_UNINTERRUPTIBLE, is_seen);
        break;
    case 'p': // is preempted
        leave(model, PHASE_PREEMPTED, is_seen);
        break;
    case 'w': // sched_waking
        wake(model, WOKEN_BY_TASK);
        break;
    case 'a': // the same, by a timer's alarm
        wake(model, WOKEN_BY_TIMER);
        break;
    case 'q': // is put in a run queue
        model->is_queued = true;
        break;
    case 'r': // runs
        model->runs = true;
        model->is_queued = false;
        if (is_seen)
            take_news(model, account_come_back(&model->account, &model->counts, &absence), &absence,
                      PHASE_RUNNING);
        break;
    case 'x': // exits, or a sweep finds it
        report(model);
        break;
    case 't':
        model->settings.threshold_ns = argument * US;
        break;
    case 'd': // the kernel adds to its delay
        model->counts.delay_ns += argument * US;
        break;
    case 'l': // totals are lost, or no longer
        model->drops_totals = argument;
        break;
    default:
        g_assert_not_reached();
    }
}

static void play(struct model *model, const char *events)
{
    for (char *at = (char *)events; *at;) {
        int64_t time_ns = g_ascii_strtoll(at, &at, 10) * US;
        char verb = *at++;
        step(model, time_ns, verb, g_ascii_isdigit(*at) ? g_ascii_strtoll(at, &at, 10) : 0);
    }
}

static void test_written_streams(void)
{
    // An event is its time in microseconds, a verb, and perhaps a number. A wait is its start, when
    // it was ready and its end, with 'w' if it has a waker. A row of totals is its span, and its
    // time on a CPU and in a queue.
    static const struct {
        const char *why, *events, *waits, *times;
    } cases[] = {
        {"a sleep ends in the run queue", "100s 5000w 5010q 5300r 5400x", "100-5010-5300w",
         "0-5400:200+290"},
        {"short waits are only in totals", "100s 500w 500q 600r 700p 900r 1000x", "",
         "0-1000:300+300"},
        {"a preemption has no sleep and no waker", "100w 200p 3200r 3300x", "200-200-3200",
         "0-3300:300+3000"},
        {"a wake-up may come before the switch", "0t0 95w 100s 105q 2000r 2100x", "100-105-2000w",
         "0-2100:200+1895"},
        {"one that spared a sleep is not the next one's", "0t0 50w 100s 4000q 4000r",
         "100-4000-4000", ""},
        {"nor is the last sleep's", "100s 2000w 2000q 2000r 2100s 5000q 5100r",
         "100-2000-2000w 2100-5000-5100", ""},
        {"the rest of a long wait that a timer cut is told, however short, and only that",
         "100s 10100a 10100q 10100r 10150p 10200r 10250s 10400w 10400q 10400r 10450s 10600w 10600q "
         "10600r",
         "100-10100-10100 10250-10400-10400w", "0-10150:150+0"},
        {"but not a sleep after some work", "100s 10100a 10100q 10100r 11200s 11400w 11400q 11400r",
         "100-10100-10100", "0-11200:1200+0"},
        {"a waker is wanted a little early", "100s 900w 1150q 1150r", "100-1150-1150w", ""},
        {"delay before the wake-up is sleep", "100s 3000d2000 4000w 4000q 4500r 4500x",
         "100-4000-4500w", "0-4500:100+500"},
        {"a long run is an interval of its own", "100s 300q 400r 20400s", "",
         "0-400:100+100 400-20400:20000+0"},
        {"an interval does not begin with a sleep", "12000s 50000q 50100r 50200x",
         "12000-50000-50100", "0-12000:12000+0 50000-50200:100+100"},
        {"a run that goes on is told in pieces", "60000x 160000x 170000s", "",
         "0-60000:60000+0 60000-160000:100000+0 160000-170000:10000+0"},
        {"a wait that a sweep told of is closed, however short", "100s 300x 500q 500r 600x",
         "100-300-300... 100-500-500", "0-100:100+0 500-600:100+0"},
        {"a sweep sees a woken thread wait", "100s 2000w 2000q 9000x", "100-2000-9000...",
         "0-100:100+0"},
        {"a missed switch-in is dated afterwards", "100s 3000w 3000q 3200R 3700s", "100-3000-3200w",
         ""},
        {"so is a missed switch-out", "400S 3000w 3000q 3200r 3300x", "400-3000-3200",
         "0-3300:500+200"},
        {"and a missed preemption", "400P 3200r", "400-400-3200", ""},
        {"more than that invents no wait", "100s 200q 300R 400S 9000q 9100r 9200x", "gap:100-9100",
         "0-100:100+0 100-9100:100+200 9100-9200:100+0"},
        {"nor at a switch-out", "100S 5000q 5000R 5100s 8000q 8000r", "gap:0-5100 5100-8000-8000",
         "0-5100:200+0"},
        {"a wait is judged by the threshold at its end",
         "100s 200t5000 3000q 3000r 3100s 3200t200 "
         "3500q 3500r",
         "3100-3500-3500", ""},
        {"lost totals are made good",
         "11000s 12000q 12000r 12000l1 24000s 25000l0 30000q 30000r 30500x",
         "11000-12000-12000 24000-30000-30000",
         "0-11000:11000+0 11000-30000:12000+0 30000-30500:500+0"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct model model = model_new();
        play(&model, cases[i].events);
        g_assert_cmpstr(g_strchomp(model.waits->str), ==, cases[i].waits);
        g_assert_cmpstr(g_strchomp(model.times->str), ==, cases[i].times);
        model_clear(&model);
    }
}

static void test_a_turn_lasts_from_one_sleep_to_the_next(void)
{
    static const struct {
        const char *why, *events, *turns;
    } cases[] = {
        {"it begins with the wake-up", "100s 300q 400r 20400s", "300-20400"},
        {"a short one has no row", "100s 300q 400r 9000s 9100q 9100r 18000s", ""},
        {"preemptions do not end it", "100s 200q 200r 4000p 4100r 8000p 8100r 12000s", "200-12000"},
        {"nor does a disk", "100s 200q 200r 4000u 9000q 9000r 12000s", "200-12000"},
        {"one that goes on is told in pieces", "100s 200q 200r 60000x 160000x 170000s",
         "200-160000 160000-170000"},
        {"a sweep does not tell it again", "100s 200q 200r 200000s 900000x", "200-200000"},
        {"missed switches may have been sleeps", "100S 200q 200R 300S 30000q 30000r 35000s", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct model model = model_new();
        play(&model, cases[i].events);
        g_assert_cmpstr(g_strchomp(model.turns->str), ==, cases[i].turns);
        model_clear(&model);
    }
}

static void test_totals_add_up_whatever_is_missed(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(16);
    struct model model = model_new();
    const struct task_counts first = model.counts;
    int64_t time_ns = 0;
    for (int round = 0; round < 20000; round++) {
        bool sleeps = g_rand_boolean(random);
        const char *verbs = sleeps ? "swqr" : "pr";
        model.drops_totals = round > 100 && g_rand_int_range(random, 0, 20) == 0;
        for (; *verbs; verbs++) {
            time_ns += (int64_t)g_rand_int_range(random, 1, 1000)
                       << g_rand_int_range(random, 0, 16);
            bool is_missed = g_rand_int_range(random, 0, 10) == 0;
            if (!is_missed || *verbs != 'w')
                step(&model, time_ns, is_missed ? g_ascii_toupper(*verbs) : *verbs, 0);
        }
    }
    model.drops_totals = false;
    step(&model, time_ns + NS_PER_S, 's', 0);
    g_assert_cmpint(model.cpu_ns, ==, model.counts.cpu_ns - first.cpu_ns);
    g_assert_cmpint(model.runqueue_ns, ==, model.counts.delay_ns - first.delay_ns);
    model_clear(&model);
}

static void test_a_preemption_is_told_from_a_wake_up(void)
{
    struct model model = model_new();
    const char verbs[] = "prswqrs";
    const int times_us[] = {100, 400, 500, 600, 600, 650, 50000};
    for (size_t i = 0; verbs[i]; i++)
        step(&model, times_us[i] * US, verbs[i], 0);
    g_assert_cmpint(model.runqueue_ns, ==, 350 * US);
    g_assert_cmpint(model.preempted_ns, ==, 300 * US);
    model_clear(&model);
}

static void test_the_brake_ends_a_burst_and_spares_long_waits(void)
{
    struct model model = model_new();
    model.settings.threshold_ns = 0;
    model.settings.granted_rows = 100;
    static const struct {
        int64_t sleep_us;
        uint64_t charged_rows;
    } floods[] = {{50, 100}, {2000, 100 + BRAKE_RESERVE_ROWS}, {10000, 100 + BRAKE_RESERVE_ROWS}};
    int64_t time_ns = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(floods); i++) {
        for (int round = 0; round < 1000; round++) {
            g_string_truncate(model.waits, 0);
            step(&model, time_ns += US, 's', 0);
            step(&model, time_ns += floods[i].sleep_us * US, 'r', 0);
        }
        g_assert_cmpuint(model.charged_rows, ==, floods[i].charged_rows);
        g_assert_cmpint(model.waits->len > 0, ==, floods[i].sleep_us == 10000);
    }
    model_clear(&model);
}

static void test_samples_weigh_as_much_as_the_sleeps(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(16);
    double slept_ns = 0, weight_ns = 0;
    for (uint32_t tid = 1; tid <= 200000; tid++) { // each sleeps once, and all begin together
        struct absence absence = {EPOCH_NS, EPOCH_NS + g_rand_int_range(random, 1, 900 * US)};
        absence_sample(&absence, tid, 22);
        slept_ns += (double)(absence.ready_ns - absence.start_ns);
        weight_ns += (double)absence.sample_weight_ns;
        g_assert_true(absence.sample_weight_ns ? absence.sample_ns >= absence.start_ns &&
                                                     absence.sample_ns < absence.ready_ns
                                               : absence.sample_ns == 0);
    }
    g_assert_cmpfloat_with_epsilon(weight_ns / slept_ns, 1, 0.02);
}

static void test_a_rate_lets_a_burst_through(void)
{
    __u64 due_ns = 0;
    int admitted = 0;
    for (int64_t time_ns = 0; time_ns < NS_PER_S; time_ns += 10 * US)
        admitted += rate_admits(&due_ns, EPOCH_NS + time_ns, 10 * NS_PER_MS, 50);
    g_assert_cmpint(admitted, ==, 50 + 99);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/wait-accounts/streams", test_written_streams);
    g_test_add_func("/wait-accounts/turns", test_a_turn_lasts_from_one_sleep_to_the_next);
    g_test_add_func("/wait-accounts/totals", test_totals_add_up_whatever_is_missed);
    g_test_add_func("/wait-accounts/brake", test_the_brake_ends_a_burst_and_spares_long_waits);
    g_test_add_func("/wait-accounts/samples", test_samples_weigh_as_much_as_the_sleeps);
    g_test_add_func("/wait-accounts/rate", test_a_rate_lets_a_burst_through);
    g_test_add_func("/wait-accounts/preempted", test_a_preemption_is_told_from_a_wake_up);
    return g_test_run();
}
