// Which sockets are the target's accepted ones, and what the programs read of them.
#pragma once

#include "profiler/bpf/output.h"
#include "profiler/bpf/requests/connection.h"
#include "profiler/bpf/requests/kernel_types.h"

#define SERVED_BITS 12
#define CONNECTION_LIMIT 32768
#define SCATTER 0x9e3779b97f4a7c15ULL

// A hook's own socket is `typed`: the verifier knows it, and its fields are loaded directly. Any
// other is only an address, and each of its fields costs a call.
#define FIELD(typed, pointer, field) ((typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))

// The target's listeners, by a hash. A mistake only stamps a socket that is never told of.
struct served {
    bool marks[1 << SERVED_BITS];
};

#define ONE_VALUE(name, map_type, value_type)                                                      \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, 1);                                                                    \
        __uint(key_size, 4);                                                                       \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps")

ONE_VALUE(served, BPF_MAP_TYPE_ARRAY, struct served);
ONE_VALUE(listener_names, BPF_MAP_TYPE_ARRAY, struct listener_names);
ONE_VALUE(arrival_work, BPF_MAP_TYPE_PERCPU_ARRAY, struct request_work);
ONE_VALUE(reply_work, BPF_MAP_TYPE_PERCPU_ARRAY, struct request_work);

// By the socket's address. No hook sees it close: the next socket there takes the entry over.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, CONNECTION_LIMIT);
    __uint(key_size, sizeof(void *));
    __uint(value_size, sizeof(struct connection));
} connections SEC(".maps");

struct request_parameters parameters PARAMETERS;

static __always_inline void *value_of(void *map)
{
    return bpf_map_lookup_elem(map, &(__u32){0});
}

static __always_inline struct request_work *enter(void *map)
{
    struct request_work *work = value_of(map);
    if (work)
        work->entries++;
    return work;
}

static __always_inline __u64 below(__u64 index, __u64 count)
{
    barrier_var(index);
    return index < count ? index : 0;
}

static __always_inline bool is_unix(const struct sock *sk, bool typed)
{
    return FIELD(typed, sk, __sk_common.skc_family) == AF_UNIX;
}

static __always_inline struct unix_address *unix_address_of(const struct sock *sk)
{
    return BPF_CORE_READ((struct unix_sock *)sk, addr);
}

static __always_inline bool listens(const struct sock *sk, bool typed)
{
    return FIELD(typed, sk, __sk_common.skc_state) == TCP_LISTEN;
}

// As when it asks a runtime for names.
static __always_inline bool is_called_by_recorder(const struct sock *unix_socket)
{
    const struct members *members = target_members();
    const struct upid *client =
        upid_at(BPF_CORE_READ(unix_socket, sk_peer_pid), members ? members->level : 0);
    return (__u64)BPF_CORE_READ(client, nr) == parameters.recorder_pid;
}

// A listener, or a socket that it gave out, which is a copy of it: TCP's has the limit of its
// queue, and a Unix one shares its address.
static __always_inline bool is_server(const struct sock *sk, bool typed)
{
    if (FIELD(typed, sk, sk_type) != SOCK_STREAM)
        return false;
    if (!is_unix(sk, typed))
        return FIELD(typed, sk, sk_max_ack_backlog) > 0 &&
               FIELD(typed, sk, sk_protocol) == IPPROTO_TCP;
    if (!bpf_core_type_exists(struct trace_event_raw_sock_msg_length))
        return false;
    struct unix_address *address = unix_address_of(sk);
    return address && (listens(sk, typed) || (BPF_CORE_READ(address, refcnt.refs.counter) > 1 &&
                                              !is_called_by_recorder(sk)));
}

static __always_inline bool *mark_of(struct served *all, const struct sock *sk, bool typed)
{
    __u64 key = is_unix(sk, typed) ? (__u64)unix_address_of(sk)
                                   : (__u64)BPF_CORE_READ(sk, __sk_common.skc_net.net) * SCATTER +
                                         FIELD(typed, sk, __sk_common.skc_num);
    return &all->marks[key * SCATTER >> (64 - SERVED_BITS)];
}

// For a socket that data has come to, whoever is running: whether it may be the target's.
static __always_inline bool is_served(const struct sock *sk, bool typed)
{
    struct served *all = is_server(sk, typed) && !listens(sk, typed) ? value_of(&served) : NULL;
    return all && *mark_of(all, sk, typed);
}

// Listeners of one name share a slot, so a server that restarts needs no new one.
__noinline int listener_slot(const struct listener_name *name)
{
    struct listener_names *all = value_of(&listener_names);
    if (!all || !name)
        return 0;
    __u64 key = 0;
    for (__u32 i = 0; i < sizeof *name / sizeof key; i++)
        key = (key ^ key >> 32 ^ ((const __u64 *)name)[i]) * SCATTER;
    for (int slot = 1; slot < LISTENER_SLOTS; slot++) {
        __u64 *taken = &all->keys[slot];
        if (!*taken && __sync_val_compare_and_swap(taken, 0, key) == 0)
            all->names[slot] = *name;
        if (*taken == key)
            return slot;
    }
    return 0;
}

// For a socket that the target is seen to hold. Returns its listener's slot.
__noinline int serve(__u64 socket_address)
{
    const struct sock *sk = (void *)socket_address;
    struct served *all = value_of(&served);
    if (all)
        *mark_of(all, sk, false) = true;
    struct listener_name name;
    __builtin_memset(&name, 0, sizeof name); // its bytes are hashed
    if (!is_unix(sk, false)) {
        name.port = BPF_CORE_READ(sk, __sk_common.skc_num);
        return listener_slot(&name);
    }
    struct unix_address *address = unix_address_of(sk);
    __u64 bytes = (__u64)BPF_CORE_READ(address, len) - sizeof(__u16);
    barrier_var(bytes);
    if (bytes < sizeof name.path)
        bpf_core_read(name.path, bytes, &address->name[0].sun_path);
    return listener_slot(&name);
}

static __always_inline __u64 address_of(const struct sock *sk)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &sk);
    return address;
}

static __always_inline void connection_own(struct connection *connection, const struct sock *sk)
{
    if (!connection->is_ours)
        connection->slot = serve(address_of(sk));
    connection->is_ours = true;
}

static __always_inline __u64 time_of_jiffy(__u32 jiffy, __u64 now_ns)
{
    __s32 ticks = (__u32)bpf_jiffies64() - jiffy;
    return greater(excess(now_ns, ticks > 0 ? ticks * parameters.tick_ns : 0), parameters.began_ns);
}

static __always_inline void read_unix_facts(struct sock *sk, bool typed, struct socket_facts *facts)
{
    const struct unix_sock *own = typed ? bpf_skc_to_unix_sock(sk) : (void *)sk;
    if (!own)
        return;
    __u32 pieces = FIELD(typed, sk, sk_receive_queue.qlen);
    facts->id = typed ? own->peer->sk_socket->file->f_inode->i_ino
                      : BPF_CORE_READ(own, peer, sk_socket, file, f_inode, i_ino);
    facts->has_unread = pieces > 0;
    facts->has_ended = !facts->id;
    facts->is_alone = pieces == 1;
    facts->is_clogged =
        FIELD(typed, sk, sk_wmem_alloc.refs.counter) > FIELD(typed, sk, sk_sndbuf) >> 2;
}

static __always_inline void read_tcp_facts(struct sock *sk, bool typed, struct socket_facts *facts)
{
    const struct tcp_sock *tcp = typed ? bpf_skc_to_tcp_sock(sk) : (void *)sk;
    if (!tcp)
        return;
    // The end of the stream takes a number too, which is counted as read once it has been.
    __u32 has_ended = FIELD(typed, sk, __sk_common.skc_flags) >> SOCK_DONE & 1;
    __u32 consumed = FIELD(typed, tcp, copied_seq), unread = FIELD(typed, tcp, rcv_nxt) - consumed;
    facts->id = FIELD(typed, sk, __sk_common.skc_hash) | 1ULL << 32;
    facts->is_tcp = true;
    facts->received_ns =
        time_of_jiffy(FIELD(typed, tcp, inet_conn.icsk_ack.lrcvtime), facts->now_ns);
    facts->position = consumed - (has_ended && !unread);
    facts->has_unread = unread > has_ended;
    facts->has_ended = has_ended;
    facts->is_clogged = FIELD(typed, sk, sk_wmem_queued) > FIELD(typed, sk, sk_sndbuf) >> 1;
}

static __always_inline void read_facts(struct sock *sk, bool typed, struct socket_facts *facts)
{
    *facts = (struct socket_facts){.now_ns = bpf_ktime_get_ns()};
    if (is_unix(sk, typed))
        read_unix_facts(sk, typed, facts);
    else
        read_tcp_facts(sk, typed, facts);
}

// It also completes `facts`.
static __always_inline struct connection *connection_find(const struct sock *sk,
                                                          struct socket_facts *facts)
{
    struct connection *connection = bpf_map_lookup_elem(&connections, &sk);
    if (!connection || (facts->id && facts->id != connection->id))
        return NULL;
    if (!facts->is_tcp) {
        facts->received_ns = connection->client_sent_ns;
        facts->position = connection->client_sends;
    }
    return connection;
}

// The server has just sent `sent_bytes`, if any. Only if those are its very first is it sure that
// what it has read had no reply before.
__noinline int connection_begin(__u64 socket_address, const struct socket_facts *facts,
                                __u32 sent_bytes)
{
    if (!facts)
        return 0;
    const struct tcp_sock *tcp = (void *)socket_address;
    struct connection fresh = {.id = facts->id, .replied_to = facts->position};
    if (facts->is_tcp && sent_bytes && BPF_CORE_READ(tcp, data_segs_in) > 0)
        fresh.replied_to -= BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans) +
                                (BPF_CORE_READ(tcp, write_seq) - BPF_CORE_READ(tcp, snd_nxt)) <=
                            sent_bytes;
    struct connection *former = bpf_map_lookup_elem(&connections, &socket_address);
    if (former)
        *former = fresh;
    else
        bpf_map_update_elem(&connections, &socket_address, &fresh, BPF_NOEXIST);
    return 0;
}

static __always_inline struct connection *
connection_of(const struct sock *sk, struct socket_facts *facts, __u32 sent_bytes)
{
    struct connection *connection = connection_find(sk, facts);
    if (connection)
        return connection;
    connection_begin(address_of(sk), facts, sent_bytes);
    return connection_find(sk, facts);
}
