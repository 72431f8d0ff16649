// The kernel's sockets, as far as these programs read them: see profiler/bpf/kernel.h.
#pragma once

#include "profiler/bpf/kernel.h"

#define AF_UNIX 1
#define SOCK_STREAM 1
#define IPPROTO_TCP 6
#define TCP_HEADER_LENGTH_OFFSET 12
#define TCP_ESTABLISHED 1
#define TCP_CLOSE_WAIT 8
#define TCP_LISTEN 10 // Unix sockets use it too
#define SOCK_DONE 1   // the bit of skc_flags for a FIN that has come
#define MSG_PEEK 0x2
#define MSG_WAITALL 0x100
#define MSG_ERRQUEUE 0x2000
#define O_NONBLOCK 04000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    struct {
        int counter;
    } refs;
} refcount_t;

struct inode {
    unsigned long i_ino;
};

struct file {
    struct inode *f_inode;
    unsigned int f_flags;
    void *private_data;
};

struct socket {
    struct file *file;
    struct sock *sk;
};

struct sk_buff {
    struct sock *sk;
    unsigned int len;
    unsigned char *data;
};

struct sock {
    struct {
        unsigned int skc_hash;
        __u16 skc_num;
        unsigned short skc_family;
        unsigned char skc_state;
        struct {
            void *net;
        } skc_net;
        unsigned long skc_flags;
    } __sk_common;
    struct {
        struct sk_buff *next;
        __u32 qlen;
    } sk_receive_queue;
    struct {
        int owned;
    } sk_lock;
    int sk_sndbuf, sk_wmem_queued;
    refcount_t sk_wmem_alloc;
    __u32 sk_max_ack_backlog;
    __u16 sk_type, sk_protocol;
    struct socket *sk_socket;
    struct pid *sk_peer_pid;
};

struct request_sock {
    struct sock *sk;
};

struct tcp_sock {
    struct {
        struct {
            struct request_sock *rskq_accept_head;
        } icsk_accept_queue;
        struct {
            __u32 lrcvtime;
        } icsk_ack;
    } inet_conn;
    __u32 rcv_nxt, copied_seq, write_seq, snd_nxt, data_segs_in;
    __u64 bytes_sent, bytes_retrans;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    refcount_t refcnt;
    int len;
    struct sockaddr_un name[];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

// It came with the hooks that see Unix sockets.
struct trace_event_raw_sock_msg_length {
    int ret;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct task_struct___files {
    struct task_struct___files *group_leader;
    struct files_struct *files;
};

struct task_struct___sleeps {
    unsigned long nvcsw;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
