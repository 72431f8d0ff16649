#include "tools/record_room.h"

#define RESERVE_LEAST_BYTES (INT64_C(16) << 20)
#define RESERVE_LIMIT_BYTES (INT64_C(4) << 30)
// A commit's journal holds a page or two of each table.
#define JOURNAL_BYTES (INT64_C(128) << 10)
// For the last records, and the names that are still being looked up.
#define CLOSING_LEAST_BYTES (INT64_C(16) << 10)
#define CLOSING_LIMIT_BYTES (INT64_C(4) << 20)
// For tables that begin a page, and the rows that a full writer still takes.
#define SLACK_BYTES (INT64_C(24) << 10)

struct room room_new(int64_t max_bytes, struct writer_space start)
{
    int64_t usual_bytes = CLAMP(start.disk_bytes / 10, RESERVE_LEAST_BYTES, RESERVE_LIMIT_BYTES);
    return (struct room){max_bytes,
                         start.disk_bytes == NONE ? 0 : MIN(usual_bytes, start.free_bytes / 2)};
}

// Rows take no more room in the file than in memory.
int64_t room_allowance(struct room room, struct writer_space now, int64_t waiting_bytes)
{
    return room.max_bytes ? room.max_bytes - SLACK_BYTES - now.used_bytes - waiting_bytes
                          : INT64_MAX;
}

enum room_state room_state(struct room room, struct writer_space now, int64_t waiting_bytes)
{
    int64_t used_bytes = now.used_bytes + waiting_bytes;
    int64_t closing_bytes = CLAMP(used_bytes / 16, CLOSING_LEAST_BYTES, CLOSING_LIMIT_BYTES);
    if (room_allowance(room, now, waiting_bytes) <= closing_bytes)
        return ROOM_AT_MAX_SIZE;
    if (now.free_bytes == NONE)
        return ROOM_LEFT;

    // A flight recorder that reuses its pages takes nothing, so ending it would spare nothing.
    int64_t growth_bytes = MAX(0, used_bytes - now.file_bytes);
    int64_t needed_bytes = growth_bytes ? room.reserve_bytes + growth_bytes + closing_bytes : 0;
    return now.free_bytes < MAX(needed_bytes, JOURNAL_BYTES + growth_bytes + closing_bytes)
               ? ROOM_DISK_LOW
               : ROOM_LEFT;
}
