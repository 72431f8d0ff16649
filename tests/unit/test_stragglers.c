// Interleavings of a busy machine, in which the last thread to be seen stopping is not the late
// one.
#include "tests/unit/scene.h"

#define STOP(thread, ns) "INSERT INTO sample VALUES (" #ns ", " #thread ", 3, 1, NULL, NULL, 0);"
// The thread lost its CPU at `ms` with that letter's stack.
#define PREEMPTED_IN(thread, ms, letter)                                                           \
    "INSERT INTO sample VALUES (" #ms "000000 - 1, " #thread                                       \
    ", 2, 1, " SCENE_STACK(letter) ", NULL, 0);"
// D becomes a call of rt.broadcast by the function that parks in W, and a sleep there is on a
// futex.
#define D_BROADCASTS                                                                               \
    "UPDATE symbol SET name = 'checkpoint' WHERE name = 'flush';"                                  \
    "UPDATE symbol SET name = 'rt.broadcast' WHERE id = " SCENE_STACK("D") ";"
#define D_IS_A_FUTEX "UPDATE sample SET wait = 4 WHERE stack_id = " SCENE_STACK("D") ";"
#define NO_SAMPLE_AT(thread, ms)                                                                   \
    "DELETE FROM sample WHERE event_id = 1 AND thread_id = " #thread                               \
    " AND time_ns / 1000000 = " #ms ";"

// clang-format off
static const struct {
    const char *why;
    struct scene scene;
    int64_t tid;          // NONE for no straggler
    const char *headline; // how the first finding begins; NULL for any
} cases[] = {
    {"a call that returned, and stopped in the place of a worker with no CPU",
     {"  ssssssssssssssssssssppp   ",
     {"wwxxxxxxxxxxxxxxxxxxxxmmmwww",
      "QQQQQQQQQQQQQQQQQQQQQwSSSwww",
      "SS^^^^^^^^^^^^^^^^^^^^^^^www"}, STOP(2, 21500000)}, NONE, "Lack of CPU"},
    {"its twin, whose worker had stopped",
     {"  ssssssssssssssssssssppp   ",
     {"wwxxxxxxxxxxxxxxxxxxxxmmmwww",
      "QQQQQQQQQQQQQQQQQQQQQwSSSwww",
      "SSwS^^^^^^^^^^^^^^^^^^^^^www"}, STOP(2, 21500000) STOP(3, 2500000)}, 101, "One late thread"},
    {"a call that returned just after such a worker had got a CPU",
     {"  ssssssssssssssssssssppp   ",
     {"wwxxxxxxxxxxxxxxxxxxxxmmmwww",
      "QQQQQQQQQQQQQQQQQQQQQwSSSwww",
      "SS^^^^^^^^^^^^^^^^^^^wSSSwww"}, STOP(2, 21500000) STOP(3, 21400000)}, NONE},
    {"a call that began after the request, while the collector had no CPU to look",
     {"  ssssssssssssssssssssppp   ",
     {"wwx------------------xmmmwww",
      "w---wQQQQQQQQQQQQQQQwSSSSwww"}, STOP(2, 20500000)}, NONE},
    {"its twin, whose collector did look",
     {"  ssssssssssssssssssssppp   ",
     {"wwx--------xx--------xmmmwww",
      "w---wQQQQQQQQQQQQQQQwSSSSwww"}, STOP(2, 20500000)}, 101},
    {"and its twin that began before the request",
     {"  ssssssssssssssssssssppp   ",
     {"wwx------------------xmmmwww",
      "wQQQQQQQQQQQQQQQQQQQwSSSSwww"}, STOP(2, 20500000)}, 101},
    {"a call whose thread had to be let back in",
     {"  ssssssssssssssssssssppp   ",
     {"wwxxxxxxxxxxxxxxxxxxxxmmmwww",
      "vvvvvvvvvvvvvvvvvIIIIwSSSwww"}, STOP(2, 21500000)}, NONE},
    {"native code that ran on, and stopped only during the work",
     {"  sssssssssssssspppppppp   ",
     {"wwxxxxxxxxxxxxxxmmmmmmmmwww",
      "wwwwwwwwwwwwwwSSSSSSSSSSwww",
      "vvvvvvvvvvvvvvvvhkhkSSSSvvv"}}, 101},
    {"the same just after the sync, as a probe shows",
     {"  sssssssssssssspppppppp   ",
     {"wwxxxxxxxxxxxxxxmmmmmmmmwww",
      "wwwwwwwwwwwwwwSSSSSSSSSSwww",
      "vvvvvvvvvvvvvvvvvSSSSSSSvvv"}, STOP(2, 13900000) STOP(3, 16900000)}, 101},
    {"their twin, which stopped last and was let go before the end",
     {"  sssssssssssssspppppppp   ",
     {"wwxxxxxxxxxxxxxxmmmmmmmmwww",
      "wwwwwwwwwwwwwwSSSSSSSSSSwww",
      "vvvvvvvvvvvvvvvvSSSSShkhvvv"}}, 102},
    {"a thread with no CPU, which a collector with none had yet to ask",
     {"  ssssssssssssssssssssppp   ",
     {"www------------------wmmmwww",
      "vv------------------vSSSSwww"}, STOP(2, 20500000)}, NONE, "Lack of CPU"},
    {"an early arrival that slept in its broadcast, and ran last",
     {"  ssssssssssssssssssssppp   ",
     {"wwWWWWWWWWWWWWWWWWWWWWmmmwww",
      "wwwwwDDDDDDDDDDDDDDDDwWWW^ww",
      "QQQQQQQQQQQQQQQQQQwWWWWWW^ww"}, D_BROADCASTS D_IS_A_FUTEX NO_SAMPLE_AT(2, 21)}, NONE},
    {"one that was preempted there",
     {"  ssssssssssssssssssssppp   ",
     {"wwWWWWWWWWWWWWWWWWWWWWmmmwww",
      "wwwww----------------wWWW^ww",
      "QQQQQQQQQQQQQQQQQQwWWWWWW^ww"},
      D_BROADCASTS NO_SAMPLE_AT(2, 4) NO_SAMPLE_AT(2, 21) PREEMPTED_IN(2, 5, "D")}, NONE},
    {"their twin, late in another kind of sleep of the function that parks",
     {"  ssssssssssssssssssssppp   ",
     {"wwWWWWWWWWWWWWWWWWWWWWmmmwww",
      "wwwwwDDDDDDDDDDDDDDDDwWWW^ww",
      "QQQQQQQQQQQQQQQQQQwWWWWWW^ww"}, D_BROADCASTS NO_SAMPLE_AT(2, 21)}, 101},
    {"the last arrival, preempted in its broadcast while a timer went to sleep",
     {"  ssssssssssssssssssssppp   ",
     {"wwWWWWWWWWWWWWWWWWWWWWmmmwww",
      "QQQQQQQQQQQQQQQw-----wWWW^ww",
      "TTTTTTTTTTTTTTTTTTvTTTTTTTTT"},
      D_BROADCASTS NO_SAMPLE_AT(2, 15) NO_SAMPLE_AT(2, 21) PREEMPTED_IN(2, 16, "D")}, 101},
};
// clang-format on

static void test_busy_machine(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) json = scene_json(&cases[i].scene, NULL);
        int64_t tid = member_integer(scene_at(json, "pauses/list/0/straggler"), "tid");
        const char *headline = scene_text(json, "findings/0/headline");
        if (tid != cases[i].tid ||
            (cases[i].headline && !(headline && g_str_has_prefix(headline, cases[i].headline)))) {
            g_test_message("%s: %" G_GINT64_FORMAT ", %s", cases[i].why, tid,
                           headline ? headline : "no finding");
            g_test_fail();
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/stragglers/busy-machine", test_busy_machine);
    return g_test_run();
}
