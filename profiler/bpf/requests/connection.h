// Follows one accepted connection. An arrival only stamps a time, a read opens a request, and the
// next send answers it; answer.h follows the sends after that. Sends are always seen; arrivals and
// reads may be seen only in bursts, and then the socket's own state stands in for them. Pure.
#pragma once

#include "profiler/bpf/requests/answer.h"

// A socket as a hook finds it.
struct socket_facts {
    __u64 now_ns;
    __u64 id; // the same before and after it is accepted; 0 once a Unix socket's client is gone
    __u64 received_ns; // its latest data: TCP's to a tick; a Unix socket's a little late, or 0
    __u32 position; // TCP's count of the bytes that were read; of a Unix socket, its client's sends
    bool is_tcp, has_unread;
    bool has_ended;  // the client will send no more
    bool is_alone;   // a Unix socket has just one unread piece
    bool is_clogged; // the client has left much of its replies unread
};

struct connection {
    __u64 burst;              // in which the next five were stamped
    __u64 unread_ns;          // the first arrival since the last read
    __u64 latest_ns;          // the last arrival
    __u64 start_ns, since_ns; // of the open request: see struct request_message
    __u64 read_ns;            // 0 if none is open
    __u64 sent_ns;            // the last send, reply or not
    __u64 freed_ns;           // the last that the client may have held up
    __u64 client_sent_ns;     // these two are of a Unix socket, which keeps no such account itself
    __u32 client_sends;
    __u64 id;
    __u32 read_to, replied_to; // `position` at the last read, and at the last reply
    __u32 replies, quick_replies, reader;
    __u16 slot;
    bool is_ours;     // the target has been seen to hold it, and `slot` is its listener's
    bool is_rough;    // since_ns is only good to a tick
    bool was_clogged; // so the server may have left the open request alone
    bool ignores;     // the server has let a message go without a reply

    // What sweeps have seen. It holds only until the next reply.
    struct {
        __u64 since_ns, unread_until_ns;
        __u32 replies, position;
        bool is_told;
    } swept;

    struct answer answer; // the latest
};

enum reply {
    REPLY_NONE,  // it answers nothing: a greeting, a push, or more of the last reply
    REPLY_QUICK, // it was not slow by the server's fault, and no more is known
    REPLY_TIMED,
};

static inline void connection_join_burst(struct connection *connection, __u64 burst)
{
    if (connection->burst != burst)
        connection->unread_ns = connection->read_ns = 0;
    connection->burst = burst;
}

// The time before a further piece is usually the client's. But if the server left the earlier ones
// unread for long, and this one follows soon, then that wait is still the request's.
static inline bool wait_carries_over(__u64 since_ns, __u64 read_ns, __u64 arrival_ns)
{
    __u64 waited_ns = excess(read_ns, since_ns);
    return waited_ns >= SLOW_NS && excess(arrival_ns, read_ns) < waited_ns;
}

static inline void connection_arrive(struct connection *connection,
                                     const struct socket_facts *socket)
{
    if (!socket->has_unread) {
        // TCP's is the end of the stream. A Unix socket's reader can be ahead of this hook.
        if (!socket->is_tcp)
            connection->since_ns = socket->now_ns;
        return;
    }
    if (!connection->unread_ns || socket->is_alone) {
        connection->unread_ns = socket->now_ns;
        connection->was_clogged = socket->is_clogged;
    }
    connection->latest_ns = socket->now_ns;
}

// `awaits_all` says that the read would not return before its last piece had come.
static inline void connection_read(struct connection *connection, const struct socket_facts *socket,
                                   __u32 tid, bool awaits_all)
{
    bool is_open = connection->read_ns != 0, is_stamped = connection->unread_ns != 0;
    __u64 arrival_ns = awaits_all ? connection->latest_ns : connection->unread_ns;
    connection->unread_ns = 0;
    connection->read_to = socket->position;
    if (is_open &&
        (!is_stamped || wait_carries_over(connection->since_ns, connection->read_ns, arrival_ns)))
        return;

    // With no stamp, it came with a request that has been answered, or before the burst.
    if (!is_stamped)
        arrival_ns = socket->is_tcp ? socket->received_ns : socket->now_ns;
    if (is_open)
        connection->ignores |= excess(arrival_ns, connection->read_ns) >= SLOW_NS;
    else
        connection->start_ns = arrival_ns;
    connection->is_rough = !is_stamped && socket->is_tcp;
    connection->since_ns = arrival_ns;
    connection->read_ns = socket->now_ns;
    connection->reader = tid;
}

static inline bool connection_saw_read(const struct connection *connection,
                                       const struct socket_facts *socket)
{
    if (!connection->read_ns)
        return false;
    return socket->is_tcp
               ? connection->read_to == socket->position
               : socket->has_unread || socket->received_ns < connection->read_ns + SLOW_NS;
}

static inline bool connection_is_told(const struct connection *connection)
{
    return connection->swept.is_told && connection->swept.replies == connection->replies;
}

// Fills in the times of the request that the server has read. False if there is none.
static inline bool connection_describe(const struct connection *connection,
                                       const struct socket_facts *socket,
                                       struct request_message *request)
{
    request->end_ns = socket->now_ns;
    if (connection_saw_read(connection, socket)) {
        request->start_ns = connection->start_ns;
        request->since_ns = greater(connection->since_ns, connection->freed_ns);
        request->read_ns = connection->read_ns;
        request->reader = connection->reader;
        return true;
    }
    if (socket->is_tcp ? socket->position == connection->replied_to
                       : socket->received_ns <= connection->sent_ns || socket->has_unread)
        return false;
    // A client that sends on through a stall hides its beginning, unless a sweep saw that.
    bool was_swept = connection->swept.replies == connection->replies &&
                     wait_carries_over(connection->swept.since_ns,
                                       connection->swept.unread_until_ns, socket->received_ns);
    request->start_ns = was_swept ? connection->swept.since_ns : socket->received_ns;
    request->since_ns = greater(request->start_ns, connection->freed_ns);
    return true;
}

// The hook runs as a send returns. `may_have_slept` says that this one was large enough to have
// waited for the client, in which case the request is known to have lasted only until its read.
static inline enum reply connection_send(struct connection *connection,
                                         const struct socket_facts *socket, bool may_have_slept,
                                         struct request_message *request)
{
    bool answers = connection_describe(connection, socket, request);
    bool is_rough = request->read_ns ? connection->is_rough : socket->is_tcp;
    bool is_unknown = connection->was_clogged || (may_have_slept && !request->read_ns);
    if (connection->was_clogged || may_have_slept)
        connection->freed_ns = socket->now_ns;
    connection->was_clogged = socket->is_clogged;
    connection->sent_ns = socket->now_ns;
    if (!answers)
        return REPLY_NONE;

    connection->replies++;
    connection->replied_to = socket->position;
    connection->read_ns = 0;
    if (!socket->has_unread)
        connection->unread_ns = 0;
    if (may_have_slept && request->read_ns)
        request->end_ns = request->read_ns;
    if (is_unknown)
        request->since_ns = request->end_ns;
    bool is_slow = excess(request->end_ns, request->since_ns) >= SLOW_NS;
    request->quick_before = connection->quick_replies;
    connection->quick_replies = is_slow ? 0 : connection->quick_replies + 1;
    return is_unknown || (is_rough && !is_slow) ? REPLY_QUICK : REPLY_TIMED;
}

// All that a send means. `message` is filled in for all but SEND_NOTHING.
static inline enum send_news connection_follow(struct connection *connection,
                                               const struct socket_facts *socket,
                                               const struct sender *sender,
                                               struct resumption_message *message)
{
    struct answer *answer = &connection->answer;
    __u64 before_ns = connection->sent_ns;
    // From here on the time may be the client's.
    if (connection->was_clogged)
        answer->is_open = false;
    enum reply reply =
        connection_send(connection, socket, sender->may_have_slept, &message->request);
    if (reply == REPLY_NONE)
        return answer_resume(answer, sender, before_ns, socket->has_unread || socket->has_ended,
                             message);
    answer_begin(answer, sender, &message->request, reply == REPLY_TIMED);
    answer->is_open = connection->freed_ns != socket->now_ns;
    return reply == REPLY_TIMED ? SEND_TIMED_REPLY : SEND_QUICK_REPLY;
}

// For a sweep: fills in the times of the request that waits, if one does. Its read_ns is 0 only if
// it is unread; if the read went unseen, it is the earliest that it can have been.
static inline bool connection_inspect(struct connection *connection,
                                      const struct socket_facts *socket,
                                      struct request_message *request)
{
    __u32 replies = connection->replies;
    if (connection->swept.replies != replies) {
        __builtin_memset(&connection->swept, 0, sizeof connection->swept);
        connection->swept.replies = replies;
    }
    if (socket->is_clogged)
        connection->was_clogged = true;
    if (connection->was_clogged)
        return false;
    request->quick_before = connection->quick_replies;
    bool may_be_held = !connection->ignores && (connection_saw_read(connection, socket) ||
                                                (socket->is_tcp && !socket->has_unread));
    if (may_be_held && connection_describe(connection, socket, request)) {
        if (!request->read_ns)
            request->read_ns = greater(request->since_ns, connection->swept.unread_until_ns);
        return true;
    }
    if (!socket->has_unread)
        return false;
    if (!connection->swept.since_ns || connection->swept.position != socket->position) {
        connection->swept.since_ns = socket->received_ns ?: socket->now_ns;
        connection->swept.position = socket->position;
        connection->swept.is_told = false;
    }
    connection->swept.since_ns = greater(connection->swept.since_ns, connection->sent_ns);
    request->start_ns = request->since_ns = connection->swept.since_ns;
    request->end_ns = connection->swept.unread_until_ns = socket->now_ns;
    return true;
}
