// What the programs know of the kernel. CO-RE finds each field by its name when a program is
// loaded, so a struct lists only what is used, in any order. A program that needs more declares a
// flavour of its own, such as `struct task_struct___locks`, and casts.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// clang-format off
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>
// clang-format on

#define KERNEL_STRUCT __attribute__((preserve_access_index))

#define PF_EXITING 0x4

struct upid {
    int nr;
    void *ns;
} KERNEL_STRUCT;

struct pid {
    unsigned int level;
    struct upid numbers[1]; // one for each level of namespaces
} KERNEL_STRUCT;

struct task_struct {
    unsigned int flags;
    int pid, tgid;
    char comm[16];
    struct task_struct *group_leader;
    struct pid *thread_pid;
} KERNEL_STRUCT;

static __always_inline struct task_struct *current_task(void)
{
    return bpf_get_current_task_btf();
}

// The kernel offers the helpers that read its memory only under a licence that suits the GPL.
char licence[] SEC("license") = "Dual MIT/GPL";
