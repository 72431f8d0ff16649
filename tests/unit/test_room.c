// When a recording ends for lack of room.
#include "tools/record_room.h"

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)

static void test_room(void)
{
    static const struct {
        const char *why;
        int64_t max_bytes, disk_bytes, first_free_bytes, free_bytes;
        int64_t file_bytes, used_bytes, waiting_bytes;
        enum room_state want;
    } cases[] = {
        {"over a tenth is free", 0, 20 * GIB, 9 * GIB, 3 * GIB, GIB, GIB, MIB, ROOM_LEFT},
        {"a tenth is free", 0, 20 * GIB, 9 * GIB, 2 * GIB, GIB, GIB, MIB, ROOM_DISK_LOW},
        {"a large disk", 0, 9000 * GIB, 90 * GIB, 5 * GIB, GIB, GIB, MIB, ROOM_LEFT},
        {"its last 4 GiB", 0, 9000 * GIB, 90 * GIB, 4 * GIB, GIB, GIB, MIB, ROOM_DISK_LOW},
        {"a tiny disk", 0, 40 * MIB, 40 * MIB, 16 * MIB, MIB, MIB, MIB, ROOM_DISK_LOW},
        {"low from the start", 0, 20 * GIB, 100 * MIB, 60 * MIB, MIB, MIB, MIB, ROOM_LEFT},
        {"half of that", 0, 20 * GIB, 100 * MIB, 50 * MIB, MIB, MIB, MIB, ROOM_DISK_LOW},
        {"rows held up", 0, 20 * GIB, 100 * MIB, 90 * MIB, MIB, MIB, 40 * MIB, ROOM_DISK_LOW},
        {"pages are reused", 0, 20 * GIB, 9 * GIB, GIB, 9 * MIB, 7 * MIB, MIB, ROOM_LEFT},
        {"no room for a journal", 0, 20 * GIB, 9 * GIB, 4096, 9 * MIB, 7 * MIB, 0, ROOM_DISK_LOW},
        {"the filesystem does not say", 0, NONE, NONE, NONE, GIB, GIB, MIB, ROOM_LEFT},
        {"under the limit", GIB, NONE, NONE, NONE, 1000 * MIB, 1000 * MIB, MIB, ROOM_LEFT},
        {"about to reach it", GIB, NONE, NONE, NONE, 1020 * MIB, 1020 * MIB, MIB, ROOM_AT_MAX_SIZE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct writer_space space = {0, 0, cases[i].disk_bytes, cases[i].first_free_bytes};
        struct room room = room_new(cases[i].max_bytes, space);
        space = (struct writer_space){cases[i].file_bytes, cases[i].used_bytes, cases[i].disk_bytes,
                                      cases[i].free_bytes};
        g_assert_cmpint(room_state(room, space, cases[i].waiting_bytes), ==, cases[i].want);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/room/state", test_room);
    return g_test_run();
}
