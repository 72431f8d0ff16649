// The system calls in which a thread may wait.
#pragma once

#include <stdint.h>

// What one waits on.
enum syscall_subject {
    SUBJECT_UNKNOWN,
    SUBJECT_FILE,      // the descriptor that is its first argument
    SUBJECT_FILE_LOCK, // a lock on that file
    SUBJECT_CONTROL,   // either, by its second argument: fcntl
    SUBJECT_EPOLL,     // whatever that descriptor watches
    SUBJECT_POLL,      // a list of descriptors, whose length is its second argument
    SUBJECT_SELECT,    // sets of them, all below its first
    SUBJECT_FUTEX,
    SUBJECT_TIME,
    SUBJECT_CHILD,
};

struct syscall {
    const char *name; // NULL if it is not listed
    enum syscall_subject subject;
};

// For any `number`.
struct syscall syscall_describe(int64_t number);
