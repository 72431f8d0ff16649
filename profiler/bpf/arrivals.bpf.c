// When requests arrive and are read. requests.bpf.c works without these, so under load they are
// attached only in bursts.
#include "profiler/bpf/requests/sockets.h"

// Nothing is emitted. Listening to it keeps the programs attached.
OUTPUT(arrivals);

static __always_inline struct connection *step(struct request_work *work, struct sock *sk,
                                               struct socket_facts *facts)
{
    work->steps++;
    read_facts(sk, true, facts);
    struct connection *connection = connection_of(sk, facts, 0);
    if (connection)
        connection_join_burst(connection, parameters.burst);
    return connection;
}

// `is_early` says that the data is not yet in the socket.
static __always_inline void arrive(struct request_work *work, struct sock *sk, bool is_early)
{
    struct socket_facts facts;
    struct connection *connection = step(work, sk, &facts);
    facts.has_unread |= is_early;
    if (connection)
        connection_arrive(connection, &facts);
}

static __always_inline void take(struct request_work *work, struct sock *sk, bool awaits_all)
{
    if (!is_target(current_task()) || !is_server(sk, true))
        return;
    struct socket_facts facts;
    struct connection *connection = step(work, sk, &facts);
    if (!connection)
        return;
    connection_own(connection, sk);
    connection_read(connection, &facts, ids_of(current_task()).tid, awaits_all);
}

SEC("?tp_btf/sk_data_ready")
int BPF_PROG(on_arrival__1, struct sock *sk)
{
    struct request_work *work = enter(&arrival_work);
    if (work && is_served(sk, true))
        arrive(work, sk, false);
    return 0;
}

SEC("?tp_btf/sock_recv_length")
int BPF_PROG(on_read__1, struct sock *sk, int bytes, int flags)
{
    struct request_work *work = enter(&arrival_work);
    if (work && bytes > 0 && !(flags & (MSG_PEEK | MSG_ERRQUEUE)))
        take(work, sk, flags & MSG_WAITALL);
    return 0;
}

// These two are for kernels before 6.3, and see only TCP.
SEC("?tp_btf/tcp_probe")
int BPF_PROG(on_arrival__2, struct sock *sk, struct sk_buff *segment)
{
    struct request_work *work = enter(&arrival_work);
    if (!work || !is_served(sk, true))
        return 0;
    __u8 header_words = 0; // in its upper half
    bpf_probe_read_kernel(&header_words, 1,
                          BPF_CORE_READ(segment, data) + TCP_HEADER_LENGTH_OFFSET);
    if (segment->len > (header_words >> 4) * 4U)
        arrive(work, sk, true);
    return 0;
}

SEC("?tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(on_read__2, struct sock *sk)
{
    struct request_work *work = enter(&arrival_work);
    if (work)
        take(work, sk, false);
    return 0;
}
