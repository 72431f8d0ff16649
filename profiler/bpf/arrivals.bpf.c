// When requests arrive and are read. requests.bpf.c works without these, so under load they are
// attached only in bursts.
#include "profiler/bpf/requests/sockets.h"

// Nothing is emitted. Listening to it keeps the programs attached.
OUTPUT(arrivals);

static __always_inline struct request_work *enter(void)
{
    struct request_work *work = value_of(&arrival_work);
    if (work)
        work->entries++;
    return work;
}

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

SEC("?tp_btf/sk_data_ready")
int BPF_PROG(on_arrival, struct sock *sk)
{
    struct request_work *work = enter();
    if (!work || !is_served(sk, true))
        return 0;
    struct socket_facts facts;
    struct connection *connection = step(work, sk, &facts);
    if (connection)
        connection_arrive(connection, &facts);
    return 0;
}

SEC("?tp_btf/sock_recv_length")
int BPF_PROG(on_read, struct sock *sk, int bytes, int flags)
{
    struct request_work *work = enter();
    if (!work || bytes <= 0 || flags & (MSG_PEEK | MSG_ERRQUEUE) || !is_target(current_task()) ||
        !is_server(sk, true))
        return 0;
    struct socket_facts facts;
    struct connection *connection = step(work, sk, &facts);
    if (connection)
        connection_read(connection, &facts, ids_of(current_task()).tid, flags & MSG_WAITALL);
    return 0;
}
