// What a descriptor refers to, read before the thread can close it.
#pragma once

#include "profiler/bpf/waits/state.h"

#include <bpf/bpf_endian.h>

#define PATH_STEPS 16
#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_SOCKET 0140000
#define FAMILY_UNIX 1
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define SOCKET_LISTENS 10 // TCP_LISTEN, which Unix sockets use too
#define UNIX_PATH_BYTES 108

WAITS_INLINE struct file___waits *file_of(struct task_struct___waits *task, __u32 descriptor)
{
    struct fdtable___waits *table = BPF_CORE_READ(task, files, fdt);
    struct file___waits *file = NULL;
    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + descriptor);
    return file;
}

// An accepted socket has its listener's address, and the one that connected has it as its peer's.
WAITS_INLINE void read_unix_name(struct draft *draft, struct unix_sock___waits *socket)
{
    if (!bpf_core_type_exists(struct unix_sock___waits))
        return;
    struct unix_sock___waits *peer = BPF_CORE_READ(socket, peer);
    struct unix_address___waits *own = BPF_CORE_READ(socket, addr);
    struct file_facts *facts = &draft->message.place.file;
    facts->is_accepted = !facts->listens && BPF_CORE_READ(own, refcnt.refs.counter) > 1;
    struct unix_address___waits *address = BPF_CORE_READ(peer, addr);
    if (!address || facts->is_accepted)
        address = own;
    __u64 bytes = (__u64)BPF_CORE_READ(address, len) - sizeof(__u16);
    barrier_var(bytes);
    if (bytes <= UNIX_PATH_BYTES &&
        bpf_core_read(draft_end(draft), bytes, &address->name[0].sun_path) == 0)
        draft->message.place.name_bytes = bytes;
}

WAITS_INLINE void read_socket(struct draft *draft, struct socket___waits *socket)
{
    struct file_facts *facts = &draft->message.place.file;
    struct sock_common___waits *common = BPF_CORE_READ(socket, sk);
    __u16 peer_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
    facts->family = BPF_CORE_READ(common, skc_family);
    if (facts->family == FAMILY_UNIX) {
        facts->listens = BPF_CORE_READ(common, skc_state) == SOCKET_LISTENS;
        read_unix_name(draft, (void *)common);
        return;
    }
    facts->listens = !peer_port;
    // An accepted socket is a copy of its listener, and has the limit of that one's queue.
    facts->is_accepted =
        peer_port && BPF_CORE_READ((struct sock___waits *)common, sk_max_ack_backlog);
    if (facts->is_accepted)
        peer_port = 0;
    facts->port = peer_port ? peer_port : BPF_CORE_READ(common, skc_num);
    if (facts->family == FAMILY_INET) {
        __be32 own = BPF_CORE_READ(common, skc_rcv_saddr), peer = BPF_CORE_READ(common, skc_daddr);
        __builtin_memcpy(facts->address, peer_port ? &peer : &own, sizeof own);
    } else if (facts->family == FAMILY_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(facts->address, sizeof facts->address, &common->skc_v6_rcv_saddr);
        if (peer_port)
            bpf_core_read(facts->address, sizeof facts->address, &common->skc_v6_daddr);
    }
}

WAITS_INLINE void read_path(struct draft *draft, struct file___waits *file)
{
    struct place *place = &draft->message.place;
    char *name = draft_end(draft);
    struct dentry___waits *entry = BPF_CORE_READ(file, f_path.dentry);
    struct mount___waits *mount = (void *)((char *)BPF_CORE_READ(file, f_path.mnt) -
                                           bpf_core_field_offset(struct mount___waits, mnt));
    for (int step = 0; step < PATH_STEPS; step++) {
        if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            struct mount___waits *above = BPF_CORE_READ(mount, mnt_parent);
            if (above == mount)
                return;
            entry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = above;
            continue;
        }
        __u64 used = *(volatile __u32 *)&place->name_bytes;
        barrier_var(used);
        if (used >= PLACE_NAME_BYTES)
            break;
        long bytes = bpf_probe_read_kernel_str(name + used, PLACE_NAME_BYTES,
                                               BPF_CORE_READ(entry, d_name.name));
        if (bytes <= 0)
            break;
        place->name_bytes = used + bytes;
        struct dentry___waits *parent = BPF_CORE_READ(entry, d_parent);
        if (parent == entry) // it is in no folder, as a pipe or a timer is not
            return;
        entry = parent;
    }
    place->file.name_is_cut = true;
}

// Fills in the place's `file`, and adds its name. Returns the address of its inode's lock, or 0.
WAITS_INLINE __u64 read_descriptor(struct draft *draft, struct task_struct___waits *task)
{
    struct place *place = &draft->message.place;
    struct file___waits *file = file_of(task, place->descriptor);
    if (!file)
        return 0;
    struct inode___waits *inode = BPF_CORE_READ(file, f_inode);
    place->file.mode = BPF_CORE_READ(inode, i_mode);
    place->file.magic = BPF_CORE_READ(inode, i_sb, s_magic);
    if ((place->file.mode & FILE_TYPE_MASK) == FILE_TYPE_SOCKET)
        read_socket(draft, BPF_CORE_READ(file, private_data));
    else
        read_path(draft, file);
    // The padding may hold a part of an earlier message, which the recorder has had.
    draft->used_bytes += (place->name_bytes + 7) / 8 * 8;
    return (__u64)inode + bpf_core_field_offset(struct inode___waits, i_rwsem);
}
