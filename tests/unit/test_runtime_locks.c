// The analysis of locks whose waiters are tasks, and of locks that name their owner.
#include "analyzers/service.h"
#include "analyzers/tally.h"
#include "analyzers/timeline/task_waits.h"
#include "schema/reader.h"
#include "tests/unit/scene.h"

#define COVERED                                                                                    \
    "INSERT INTO coverage (source, evidence, start_ns) VALUES ('runtime-locks', 'sampled', 0),"    \
    "  ('locks', 'sampled', 0);"
// A row for the time from `from` to `to` of `count` waits that began at `start`.
#define TASKS(count, start, from, to, holder)                                                      \
    "INSERT INTO lock_wait VALUES ('runtime-locks', 1, NULL, " #start "e6, " #to "e6, " #count     \
    " * (" #to "e6 - " #from "e6), 4096, NULL, " SCENE_STACK("W") ", 1, " holder ", 'waker');"
#define TASK(start, to, holder) TASKS(1, start, start, to, holder)
#define WORK SCENE_STACK("w")
#define OTHER SCENE_STACK("v")
#define SEEN_LATE TASK(100, 190, "NULL") TASKS(1, 100, 190, 200, WORK)

static void test_a_wait_within_a_request(void)
{
    static const struct {
        const char *why, *thread, *sql;
        const char *want; // the holder, what it did, and whether it was one hold
    } cases[] = {
        {"its holder computes", "300w", TASK(100, 200, WORK), "work running once"},
        {"or is parked", "300.", TASK(100, 200, WORK), "work asleep once"},
        {"while other work goes on", "300v", TASK(100, 200, WORK), "work asleep once"},
        {"or does some of each", "30(3w7v)", TASK(100, 200, WORK), "work unknown once"},
        {"no probe saw it", "300w", TASK(100, 200, "NULL"), "- unknown once"},
        {"it was seen only at the end", "300.", SEEN_LATE, "- unknown once"},
        {"and ran only then", "190v110w", SEEN_LATE, "- unknown once"},
        {"but had run all along", "300w", SEEN_LATE, "work running once"},
        {"as it would if it took turns with others", "300w", SEEN_LATE TASK(110, 150, "NULL"),
         "- unknown often"},
        {"the longer of two holders", "300w", TASK(100, 120, OTHER) TASKS(1, 100, 120, 200, WORK),
         "work running once"},
        {"others have their turns", "300w", TASK(100, 200, WORK) TASK(110, 150, WORK),
         "work running often"},
        {"a wait that is short", "300w", TASK(100, 140, WORK)},
        {"one that began long before", "300w", TASK(20, 200, WORK)},
        {"one that outlasts it", "300w", TASK(100, 260, WORK)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autofree char *got = NULL;
        g_autoptr(Recording) recording =
            scene_load(&(struct scene){NULL, {cases[i].thread}, cases[i].sql});
        g_autoptr(Service) service = service_new(recording, &ANALYSIS_DEFAULTS);
        struct task_wait wait;
        if (task_wait_within(analysis_process(service->subject, 0),
                             (struct span){100 * NS_PER_MS, 202 * NS_PER_MS}, &wait))
            got = g_strdup_printf(
                "%s %s %s",
                wait.holder_stack_id
                    ? recording->symbols[stack_leaf(recording, wait.holder_stack_id)].name
                    : "-",
                wait.holder_activity == ACTIVITY_RUNNING  ? "running"
                : wait.holder_activity == ACTIVITY_ASLEEP ? "asleep"
                                                          : "unknown",
                wait.is_one_hold ? "once" : "often");
        g_assert_cmpstr(got, ==, cases[i].want);
    }
}

// Threads sleep for it in W, and have it in w.
#define GIL                                                                                        \
    COVERED "INSERT INTO lock_name VALUES (1, 4096, 'GIL');"                                       \
            "UPDATE sample SET wait = 7, address = 4096 WHERE stack_id = " SCENE_STACK(            \
                "W") ";"                                                                           \
                     "UPDATE sample SET wait = 0, address = 4096 WHERE stack_id = " WORK ";"

static void test_convoys(void)
{
    static const struct {
        const char *why, *threads[3], *sql;
        const char *want; // the waste in ms, the waiters, the evidence and the holder
    } cases[] = {
        {"tasks",
         {"300w"},
         COVERED TASKS(3, 0, 0, 100, OTHER) TASKS(4, 100, 100, 300, WORK),
         "1100 4 waker work"},
        {"one task at a time", {"300w"}, COVERED TASK(0, 150, WORK) TASK(150, 300, WORK)},
        {"a moment of it", {"300w"}, COVERED TASKS(9, 100, 100, 150, WORK)},
        {"the GIL, beside native code that runs without it",
         {"20(5w5W)", "20(5W5w)", "200v"},
         GIL,
         "200 2 owner work"},
        {"the GIL, as threads that are mostly idle hand work on",
         {"20(4W1w15P)", "20(1P4W1w14P)", "20(2P4W1w13P)"},
         GIL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct scene scene = {.sql = cases[i].sql};
        memcpy(scene.threads, cases[i].threads, sizeof cases[i].threads);
        g_autoptr(json_t) report = scene_json(&scene, NULL);
        const json_t *convoy = scene_at(report, "convoys/0");
        g_autofree char *got =
            convoy ? g_strdup_printf("%d %d %s %s", (int)scene_ms(convoy, "wasted_ns"),
                                     (int)json_integer_value(scene_at(convoy, "threads")),
                                     scene_text(convoy, "holder_evidence"),
                                     scene_text(convoy, "holders/0/stack/0"))
                   : NULL;
        g_assert_cmpstr(got, ==, cases[i].want);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/runtime-locks/within-a-request", test_a_wait_within_a_request);
    g_test_add_func("/runtime-locks/convoys", test_convoys);
    return g_test_run();
}
