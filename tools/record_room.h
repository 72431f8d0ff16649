// Decides when a recording must end for lack of room: at --max-size, or while its filesystem still
// has some for the service. It makes no system call.
#pragma once

#include "schema/writer.h"

struct room {
    int64_t max_bytes;     // 0 for no limit
    int64_t reserve_bytes; // what the file's growth leaves free
};

enum room_state { ROOM_LEFT, ROOM_AT_MAX_SIZE, ROOM_DISK_LOW };

// The reserve is a tenth of the filesystem, from 16 MiB to 4 GiB. On one that is nearly full at the
// start it is half of what is free, so that a recording can be made there too.
struct room room_new(int64_t max_bytes, struct writer_space start);

// How much more memory rows may take before the file could pass its greatest size.
int64_t room_allowance(struct room room, struct writer_space now, int64_t waiting_bytes);

// Whether recording may go on, with rows that take `waiting_bytes` of memory still to be written.
// It allows for what closing the file adds.
enum room_state room_state(struct room room, struct writer_space now, int64_t waiting_bytes);
