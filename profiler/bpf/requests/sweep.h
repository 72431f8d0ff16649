// A pass over the target's descriptors, for its listeners and for requests that are overdue. Its
// messages are read from the iterator.
#pragma once

#include "profiler/bpf/requests/gate.h"
#include "profiler/bpf/requests/sockets.h"

// Of one process, unread and read. Together they fit in the iterator's buffer.
#define SWEEP_MESSAGE_LIMIT 192

struct gate sweep_gates[2][SLOW_CLASSES];

struct pass {
    struct seq_file *output;
    struct file **files;
    __u32 pid;
};

// Only the recorder sweeps, so this needs no lock.
__u32 sweep_messages[2];

static __always_inline struct sock *oldest_in_queue(const struct sock *listener)
{
    if (!is_unix(listener, false))
        return BPF_CORE_READ((struct tcp_sock *)listener,
                             inet_conn.icsk_accept_queue.rskq_accept_head, sk);
    return BPF_CORE_READ(listener, sk_receive_queue.qlen)
               ? BPF_CORE_READ(listener, sk_receive_queue.next, sk)
               : NULL;
}

// Fills in `request`, and returns whether to tell of it.
__noinline int inspect(__u64 socket_address, struct request_message *request)
{
    struct sock *sk = (void *)socket_address;
    struct socket_facts facts;
    read_facts(sk, false, &facts);
    struct connection *connection =
        facts.has_unread ? connection_of(sk, &facts, 0) : connection_find(sk, &facts);
    if (!request || !connection || !connection_inspect(connection, &facts, request))
        return false;
    __u64 length_ns = excess(request->end_ns, request->since_ns);
    __u64 kind = below(request->read_ns != 0, 2),
          rank = below(slow_class_of(length_ns), SLOW_CLASSES);
    connection->swept.is_told = length_ns >= parameters.overdue_ns &&
                                sweep_messages[kind] < SWEEP_MESSAGE_LIMIT &&
                                (connection->swept.is_told ||
                                 gate_admits(&sweep_gates[kind][rank], length_ns, facts.now_ns));
    if (!connection->swept.is_told)
        return false;
    sweep_messages[kind]++;
    request->connection = connection->id;
    connection_own(connection, sk);
    request->slot = connection->slot;
    return true;
}

static long visit_descriptor(__u32 descriptor, struct pass *pass)
{
    struct file *file = NULL;
    bpf_probe_read_kernel(&file, sizeof file, pass->files + descriptor);
    struct socket *socket = file ? BPF_CORE_READ(file, private_data) : NULL;
    if (!socket || BPF_CORE_READ(socket, file) != file)
        return 0;
    struct sock *sk = BPF_CORE_READ(socket, sk);
    struct served *all = value_of(&served);
    if (!all || !is_server(sk, false))
        return 0;
    struct request_message request = {.ids.pid = pass->pid};
    *mark_of(all, sk, false) = true;
    if (listens(sk, false)) {
        request.ids.pid = 0;
        sk = oldest_in_queue(sk);
    }
    if (sk && is_server(sk, false) && inspect((__u64)sk, &request))
        bpf_seq_write(pass->output, &request, sizeof request);
    return 0;
}

SEC("iter/task")
int sweep_sockets(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || !is_target(task))
        return 0;
    const struct task_struct___files *owner = (void *)task;
    if (task->pid != task->tgid && owner->files == owner->group_leader->files)
        return 0;
    struct fdtable *table = BPF_CORE_READ(owner, files, fdt);
    struct pass pass = {context->meta->seq, BPF_CORE_READ(table, fd), ids_of(task).pid};
    sweep_messages[0] = sweep_messages[1] = 0;
    bpf_loop(BPF_CORE_READ(table, max_fds), visit_descriptor, &pass, 0);
    return 0;
}
