// The kernel's types, as far as these programs read them. libbpf finds each member by its name, and
// ignores what follows three underscores in a type's.
#pragma once

#include "profiler/bpf/kernel.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_NOLOAD 0x400
#define JOBCTL_TRAP_FREEZE (1UL << 23)
#define RWSEM_WRITER_OR_WAITERS 0x3

// The flags of the tracepoint contention_begin.
#define LCB_F_SPIN 0x1
#define LCB_F_READ 0x2
#define LCB_F_WRITE 0x4
#define LCB_F_RT 0x8
#define LCB_F_PERCPU 0x10
#define LCB_F_MUTEX 0x20

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rw_semaphore___waits {
    struct {
        __s64 counter;
    } count;
};

struct mm_struct___waits {
    struct rw_semaphore___waits mmap_lock;
    unsigned long start_stack;
};

struct task_group___waits {
    struct task_group___waits *parent;
    struct {
        __u64 throttled_time;
    } cfs_bandwidth;
};

struct super_block___waits {
    unsigned long s_magic;
};

struct inode___waits {
    unsigned short i_mode;
    struct super_block___waits *i_sb;
    struct rw_semaphore___waits i_rwsem;
};

struct dentry___waits {
    struct dentry___waits *d_parent;
    struct {
        const unsigned char *name;
    } d_name;
};

struct vfsmount___waits {
    struct dentry___waits *mnt_root;
};

struct mount___waits {
    struct mount___waits *mnt_parent;
    struct dentry___waits *mnt_mountpoint;
    struct vfsmount___waits mnt;
};

struct file___waits {
    struct {
        struct vfsmount___waits *mnt;
        struct dentry___waits *dentry;
    } f_path;
    struct inode___waits *f_inode;
    void *private_data;
};

struct fdtable___waits {
    unsigned int max_fds;
    struct file___waits **fd;
};

struct files_struct___waits {
    struct fdtable___waits *fdt;
};

struct in6_addr___waits {
};

struct sock_common___waits {
    __be32 skc_daddr, skc_rcv_saddr;
    __be16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    unsigned char skc_state;
    struct in6_addr___waits skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock___waits {
    __u32 sk_max_ack_backlog;
};

struct socket___waits {
    void *sk; // it begins with a sock_common
};

struct sockaddr_un___waits {
    char sun_path[108];
};

struct unix_address___waits {
    struct {
        struct {
            int counter;
        } refs;
    } refcnt;
    int len;
    struct sockaddr_un___waits name[];
};

struct unix_sock___waits {
    struct unix_address___waits *addr;
    void *peer;
};

struct task_struct___waits {
    unsigned int __state, flags;
    int on_cpu;
    struct {
        __u64 sum_exec_runtime;
    } se;
    struct task_group___waits *sched_task_group;
    struct {
        unsigned long long run_delay;
    } sched_info;
    struct mm_struct___waits *mm;
    unsigned long jobctl;
    unsigned int in_iowait : 1;
    int pid, tgid;
    struct task_struct___waits *group_leader;
    unsigned long nvcsw, nivcsw;
    char comm[16];
    struct files_struct___waits *files;
    void *bpf_storage;
};

struct bpf_iter_meta___waits {
    void *seq;
};

struct bpf_iter__task___waits {
    struct bpf_iter_meta___waits *meta;
    struct task_struct___waits *task;
};

#pragma clang attribute pop
