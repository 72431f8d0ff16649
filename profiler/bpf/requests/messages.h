// What the programs for requests and the recorder say to each other. Times are on CLOCK_MONOTONIC,
// and 0 if unknown. It compiles for the kernel and as plain C.
#pragma once

#include "profiler/bpf/ids.h"

#include <linux/types.h>
#include <stdbool.h>

// A request of 2^23 ns, or 8 ms, is slow enough for a row. Each doubling from there is a class.
#define SLOW_SHIFT 23
#define SLOW_NS (1ULL << SLOW_SHIFT)
#define SLOW_CLASSES 10

// Lengths are counted in eight buckets to each doubling, from 4 us to 18 minutes.
#define LENGTH_FIRST_SHIFT 12
#define LENGTH_BUCKETS (28 * 8)
#define QUICK_BUCKET LENGTH_BUCKETS // for those that are only known not to be slow

#define LISTENER_SLOTS 16 // slot 0 takes those that find no other
#define LISTENER_PATH_BYTES 112

struct request_parameters {
    __u64 began_ns;   // no request is dated before this
    __u64 tick_ns;    // of the kernel's jiffies
    __u64 overdue_ns; // a sweep tells of what has waited this long
    __u64 burst;      // it changes when arrivals and reads have gone unseen
    __u64 recorder_pid;
};

struct listener_name {
    __u64 port;                     // 0 for a Unix socket
    char path[LISTENER_PATH_BYTES]; // padded with zeros; an abstract name begins with one
};

struct listener_names {
    __u64 keys[LISTENER_SLOTS]; // 0 while the slot is free
    struct listener_name names[LISTENER_SLOTS];
};

struct request_message {
    struct ids ids; // the sender; or if it still waits, only the process, if one has accepted it
    __u64 connection;
    __u64 start_ns; // the arrival of its first piece
    __u64 since_ns; // from when it was surely the server's turn
    __u64 read_ns, end_ns;
    __u32 reader;
    __u32 quick_before; // the connection's replies since its last slow one
    __u32 slot;
    __u32 unused;
};

// An answer that has had this many gaps is followed no further.
#define GAP_LIMIT 10

// A send after a gap in an answer. It shares the output of replies, and is told by its size.
struct resumption_message {
    struct request_message request; // it ends at this send
    __u64 replied_ns, paused_ns;    // the send to which it was counted, and the one before the gap
    __u32 sender, number, weight;   // as in the table `resumption`
    __u32 unused;
};

// These two are one CPU's running totals, which wrap.
struct request_lengths {
    // An answer that goes on moves to a later bucket, so a count may fall.
    __u32 counts[LISTENER_SLOTS][LENGTH_BUCKETS + 2];
    __u32 refused[SLOW_CLASSES]; // the slow ones that had no message
};

struct request_work {
    __u64 entries; // into a hook, for any process
    __u64 steps;   // those that were about one of the target's connections
};

static inline __u32 floor_log2(__u64 value)
{
    __u32 log = 0;
    for (__u32 shift = 32; shift > 0; shift /= 2) {
        // Arithmetic, since the verifier would follow each way through six tests.
        __u64 step = (0 - (value >> shift)) >> 63;
        value >>= step * shift;
        log += step * shift;
    }
    return log;
}

// The first bucket also takes all that is shorter, and the last all that is longer.
static inline __u32 length_bucket_of(__u64 length_ns)
{
    if (length_ns >> LENGTH_FIRST_SHIFT == 0)
        return 0;
    __u32 log = floor_log2(length_ns);
    __u32 bucket = (log - LENGTH_FIRST_SHIFT) * 8 + (length_ns >> (log - 3) & 7);
    return bucket < LENGTH_BUCKETS ? bucket : LENGTH_BUCKETS - 1;
}

static inline __u64 length_bucket_low_ns(__u32 bucket)
{
    return bucket ? (8ULL + bucket % 8) << (bucket / 8 + LENGTH_FIRST_SHIFT - 3) : 0;
}
