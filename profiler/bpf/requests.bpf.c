// Replies on the target's accepted sockets, and requests that still wait for one: see
// requests/connection.h. No payload is read.
#include "profiler/bpf/requests/sweep.h"

// A quick request is told of now and then too, to show which threads serve.
#define EXAMPLE_THREADS 1024
#define EXAMPLE_ROUND_SHIFT 31 // each thread's, every two seconds
#define EXAMPLE_PERIOD_NS 100000000ULL
#define EXAMPLE_BURST 64

ONE_VALUE(request_lengths, BPF_MAP_TYPE_PERCPU_ARRAY, struct request_lengths);
OUTPUT(replies);

struct gate reply_gates[SLOW_CLASSES], gap_gates[SLOW_CLASSES];
__u32 example_rounds[EXAMPLE_THREADS];
__u64 example_due_ns;
// So is a thread's next one after a gap that was told of, to show that it had moved on.
bool owes_example[EXAMPLE_THREADS];

static __always_inline bool is_example(__u32 tid, __u64 now_ns)
{
    bool *owes = &owes_example[tid % EXAMPLE_THREADS];
    if (*owes) {
        *owes = false;
        return true;
    }
    __u32 *last = &example_rounds[tid % EXAMPLE_THREADS], round = now_ns >> EXAMPLE_ROUND_SHIFT;
    if (*last == round || !rate_admits(&example_due_ns, now_ns, EXAMPLE_PERIOD_NS, EXAMPLE_BURST))
        return false;
    *last = round;
    return true;
}

// Counts a request that was answered, and returns whether to tell of it.
__noinline int count_reply(const struct request_message *request, bool is_timed, bool is_told)
{
    struct request_lengths *lengths = value_of(&request_lengths);
    if (!lengths || !request)
        return false;
    __u64 length_ns = excess(request->end_ns, request->since_ns);
    __u64 bucket = is_timed ? length_bucket_of(length_ns) : QUICK_BUCKET;
    lengths->counts[below(request->slot, LISTENER_SLOTS)][below(bucket, QUICK_BUCKET + 1)]++;
    if (length_ns < SLOW_NS)
        return is_told || is_example(request->ids.tid, request->end_ns);
    __u64 rank = below(slow_class_of(length_ns), SLOW_CLASSES);
    if (is_told || gate_admits(&reply_gates[rank], length_ns, request->end_ns))
        return true;
    lengths->refused[rank]++;
    return false;
}

// Moves the count of an answer that has gone on.
__noinline int count_again(const struct resumption_message *message)
{
    struct request_lengths *lengths = value_of(&request_lengths);
    if (!lengths || !message)
        return 0;
    const struct request_message *request = &message->request;
    __u32 *counts = lengths->counts[below(request->slot, LISTENER_SLOTS)];
    counts[below(length_bucket_of(message->replied_ns - request->since_ns), LENGTH_BUCKETS)]--;
    counts[below(length_bucket_of(request->end_ns - request->since_ns), LENGTH_BUCKETS)]++;
    return 0;
}

// An answer's gaps can only be judged together, so its first decides whether all are told of.
static __always_inline void tell_of_gap(void *context, struct answer *answer,
                                        struct resumption_message *message)
{
    __u64 now_ns = message->request.end_ns, gap_ns = now_ns - message->paused_ns;
    if (!answer->weight)
        answer->weight =
            gate_weighs(&gap_gates[below(slow_class_of(gap_ns), SLOW_CLASSES)], gap_ns, now_ns);
    message->weight = answer->weight;
    if (!message->weight) {
        answer->is_open = false;
        return;
    }
    owes_example[message->sender % EXAMPLE_THREADS] = true;
    emit(context, &replies, message, sizeof *message);
}

// By now the client may have its reply. The time is taken first, so that one which comes later
// still is after it.
static __always_inline void hear_client(const struct sock *client, struct request_work *work)
{
    struct sock *sk = BPF_CORE_READ((struct unix_sock *)client, peer);
    struct served *all = value_of(&served);
    if (!sk || !all || !*mark_of(all, sk, false) || !is_server(sk, false))
        return;
    work->steps++;
    struct socket_facts facts = {.now_ns = bpf_ktime_get_ns(),
                                 .id = client->sk_socket->file->f_inode->i_ino};
    struct connection *connection = connection_of(sk, &facts, 0);
    if (!connection)
        return;
    connection->client_sends++;
    connection->client_sent_ns = client->sk_receive_queue.qlen ? 0 : facts.now_ns;
}

static __always_inline void reply(void *context, struct connection *connection,
                                  const struct socket_facts *facts, struct ids ids,
                                  bool may_have_slept)
{
    const struct task_struct___sleeps *task = (void *)current_task();
    const struct sender sender = {ids.tid, task->nvcsw, may_have_slept};
    struct resumption_message message = {{ids, connection->id, .slot = connection->slot}};
    bool is_told = connection_is_told(connection);
    enum send_news news = connection_follow(connection, facts, &sender, &message);
    if (news == SEND_PROLONGS)
        count_again(&message);
    else if (news == SEND_RESUMES)
        tell_of_gap(context, &connection->answer, &message);
    else if (news != SEND_NOTHING &&
             count_reply(&message.request, news == SEND_TIMED_REPLY, is_told))
        emit(context, &replies, &message.request, sizeof message.request);
}

// A send that fails is a reply too, as when the client has given up.
SEC("?tp_btf/sock_send_length")
int BPF_PROG(on_reply__1, struct sock *sk, int result)
{
    struct request_work *work = enter(&reply_work);
    if (!work)
        return 0;
    __u32 bytes = result > 0 ? result : 0;
    if (!is_target(current_task()) || !is_server(sk, true)) {
        if (is_unix(sk, true) && bytes)
            hear_client(sk, work);
        return 0;
    }
    work->steps++;
    struct socket_facts facts;
    read_facts(sk, true, &facts);
    struct connection *connection = connection_of(sk, &facts, bytes);
    if (!connection)
        return 0;
    connection_own(connection, sk);
    reply(ctx, connection, &facts, ids_of(current_task()),
          bytes > (__u32)sk->sk_sndbuf / 2 && !(sk->sk_socket->file->f_flags & O_NONBLOCK));
    return 0;
}

// Before Linux 6.3, and only for TCP: a packet of new data. A timer or an acknowledgement may send
// it, on any thread, and then the connection has to be known as the target's already.
SEC("?tp_btf/net_dev_queue")
int BPF_PROG(on_reply__2, struct sk_buff *packet)
{
    struct request_work *work = enter(&reply_work);
    struct sock *sk = BPF_CORE_READ(packet, sk);
    __u8 state = BPF_CORE_READ(sk, __sk_common.skc_state);
    if (!work || (state != TCP_ESTABLISHED && state != TCP_CLOSE_WAIT) || !is_served(sk, false))
        return 0;
    const struct tcp_sock *tcp = (void *)sk;
    __u32 unsent = BPF_CORE_READ(tcp, write_seq) - BPF_CORE_READ(tcp, snd_nxt);
    if (!unsent)
        return 0;
    work->steps++;
    struct socket_facts facts;
    read_facts(sk, false, &facts);
    bool is_own_call = is_target(current_task()) && BPF_CORE_READ(sk, sk_lock.owned);
    // For now this packet's data counts both as sent and as unsent.
    struct connection *connection =
        is_own_call ? connection_of(sk, &facts, 2 * unsent) : connection_find(sk, &facts);
    if (connection && is_own_call)
        connection_own(connection, sk);
    if (connection && connection->is_ours)
        reply(ctx, connection, &facts, is_own_call ? ids_of(current_task()) : (struct ids){0},
              false);
    return 0;
}
