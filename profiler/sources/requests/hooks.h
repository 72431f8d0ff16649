// The two objects of profiler/bpf/ that watch requests.
#pragma once

#define REQUESTS_OBJECT "requests"
#define ARRIVALS_OBJECT "arrivals"
#define REPLIES_HOOK                                                                               \
    {                                                                                              \
        HOOK_PROGRAM, .object = REQUESTS_OBJECT, "replies", "on_reply"                             \
    }
// Of the programs for replies, only this one sees Unix sockets.
#define UNIX_REPLIES_HOOK                                                                          \
    {                                                                                              \
        HOOK_PROGRAM, .object = REQUESTS_OBJECT, "replies", "on_reply__1"                          \
    }
#define ARRIVALS_HOOK                                                                              \
    {                                                                                              \
        HOOK_PROGRAM, .object = ARRIVALS_OBJECT, "arrivals", "on_read"                             \
    }
