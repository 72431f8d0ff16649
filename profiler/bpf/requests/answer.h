// Follows an answer past its first send. With no payload, the rest of an answer looks just like a
// push, so only a quick one that its thread sends without a sleep is timed here. A longer gap is
// told of, and analyzers/spikes/answers.h judges it by what that thread did. Pure.
#pragma once

#include "profiler/bpf/requests/messages.h"
#include "profiler/bpf/waits/limits.h"

struct sender {
    __u32 tid;           // 0 if unknown
    __u32 sleeps;        // the kernel's count of them
    bool may_have_slept; // in this send, for the client
};

struct answer {
    __u64 since_ns, read_ns; // of its request
    __u64 replied_ns;        // the send to which it is counted
    __u32 reader, tid, sleeps;
    __u32 quick_before; // the connection's answers since one was slow or had a gap
    __u32 weight;       // how many it stands for, once its first gap has been told of
    __u8 gaps;
    bool is_open, is_timed;
};

enum send_news {
    SEND_NOTHING,
    SEND_QUICK_REPLY, // see enum reply
    SEND_TIMED_REPLY,
    SEND_PROLONGS, // the answer is still quick, and is now counted to this send, not to
                   // `replied_ns`
    SEND_RESUMES,  // after a gap
};

static inline void answer_begin(struct answer *answer, const struct sender *sender,
                                const struct request_message *request, bool is_timed)
{
    bool was_quick = answer->replied_ns && !answer->gaps &&
                     excess(answer->replied_ns, answer->since_ns) < SLOW_NS;
    *answer = (struct answer){request->since_ns,
                              request->read_ns,
                              request->end_ns,
                              request->reader,
                              sender->tid,
                              sender->sleeps,
                              was_quick ? answer->quick_before + 1 : 0,
                              .is_timed = is_timed};
}

// For a send at `message->request.end_ns` that follows one at `before_ns`, with nothing read.
// `client_moved_on` says that the client has sent more or hung up, as if it had all it asked for.
static inline enum send_news answer_resume(struct answer *answer, const struct sender *sender,
                                           __u64 before_ns, bool client_moved_on,
                                           struct resumption_message *message)
{
    if (!answer->is_open)
        return SEND_NOTHING;
    __u64 now_ns = message->request.end_ns;
    if (sender->tid != answer->tid)
        answer->tid = 0;
    message->request.start_ns = message->request.since_ns = answer->since_ns;
    message->replied_ns = answer->replied_ns;
    if (excess(now_ns, before_ns) < SLOW_NS) {
        if (!answer->is_timed || !answer->tid || sender->sleeps != answer->sleeps ||
            excess(now_ns, answer->since_ns) >= SLOW_NS)
            return SEND_NOTHING;
        answer->replied_ns = now_ns;
        return SEND_PROLONGS;
    }
    message->sender = client_moved_on ? 0 : answer->tid;
    message->request.read_ns = answer->read_ns;
    message->request.reader = answer->reader;
    message->request.quick_before = answer->quick_before;
    message->paused_ns = before_ns;
    message->number = ++answer->gaps;
    answer->is_open = message->sender && answer->gaps < GAP_LIMIT;
    return SEND_RESUMES;
}
