// One sleeping thread of a runtime, with the memory that its reader read, so that the reader can
// run without the process or its binaries. The file is a GVariant, which may hold anything.
#pragma once

#include "profiler/host/host.h"
#include "profiler/runtimes/client.h"
#include "profiler/runtimes/cpython/python_frames.h"
#include "profiler/runtimes/go/waiters.h"

#include <errno.h>
#include <inttypes.h>

#define SNAPSHOT_TYPE "(sa(stt)tttaya(tttbb)a(tay))"
#define SNAPSHOT_TIME_NS (10 * NS_PER_S)

enum snapshot_part {
    SNAPSHOT_RUNTIME,
    SNAPSHOT_SYMBOLS, // name, address and size. Go's are its version, at its table; and gopark
    SNAPSHOT_THREAD_POINTER,
    SNAPSHOT_PC,
    SNAPSHOT_SP,
    SNAPSHOT_STACK,
    SNAPSHOT_FRAMES, // pc, sp, fp, is_return, and whether it is in a binary. The first two are 0
                     // where the reader has to find them
    SNAPSHOT_MEMORY, // by address
};

// NULL for Go, which has none, and for a name that is not known.
static inline const struct frame_reader *snapshot_reader(const char *runtime)
{
    return g_str_equal(runtime, "cpython") ? &python_reader
           : g_str_equal(runtime, "jvm")   ? &hotspot_reader
           : g_str_equal(runtime, "v8")    ? &v8_reader
                                           : NULL;
}

// Adds a line for each function, with its file and line, or for each goroutine with its lock. It
// asks the calling thread's host for memory.
void snapshot_read(GVariant *snapshot, pid_t pid, GString *lines);
// The same, from the snapshot's own memory.
void snapshot_play(GVariant *snapshot, GString *lines);
