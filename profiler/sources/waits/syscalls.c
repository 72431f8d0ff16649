#include "profiler/sources/waits/syscalls.h"

#include <stdbool.h>
#include <sys/syscall.h>

// These are younger than some systems' headers.
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif

#define CALL(name, subject) [SYS_##name] = {#name, SUBJECT_##subject}
#define FILE_CALL(name) CALL(name, FILE)
#define OTHER(name) CALL(name, UNKNOWN)

// clang-format off
static const struct syscall syscalls[] = {
    FILE_CALL(read), FILE_CALL(write), FILE_CALL(pread64), FILE_CALL(pwrite64), FILE_CALL(readv),
    FILE_CALL(writev), FILE_CALL(preadv), FILE_CALL(pwritev), FILE_CALL(preadv2),
    FILE_CALL(pwritev2), FILE_CALL(ioctl), FILE_CALL(lseek), FILE_CALL(fstat), FILE_CALL(sendfile),
    FILE_CALL(connect), FILE_CALL(accept), FILE_CALL(accept4), FILE_CALL(sendto),
    FILE_CALL(recvfrom), FILE_CALL(sendmsg), FILE_CALL(recvmsg), FILE_CALL(sendmmsg),
    FILE_CALL(recvmmsg), FILE_CALL(fsync), FILE_CALL(fdatasync), FILE_CALL(sync_file_range),
    FILE_CALL(syncfs), FILE_CALL(ftruncate), FILE_CALL(fallocate), FILE_CALL(fadvise64),
    FILE_CALL(readahead), FILE_CALL(getdents64), FILE_CALL(fchmod), FILE_CALL(fchown),
    FILE_CALL(copy_file_range), FILE_CALL(vmsplice),

    CALL(flock, FILE_LOCK), CALL(fcntl, CONTROL), CALL(epoll_pwait, EPOLL),
    CALL(epoll_ctl, EPOLL), CALL(io_uring_enter, EPOLL), CALL(epoll_pwait2, EPOLL),
    CALL(ppoll, POLL), CALL(pselect6, SELECT),
    CALL(futex, FUTEX), CALL(nanosleep, TIME), CALL(clock_nanosleep, TIME), CALL(wait4, CHILD),
    CALL(waitid, CHILD),

    OTHER(openat), OTHER(close),
    OTHER(newfstatat), OTHER(statx), OTHER(statfs), OTHER(faccessat),
    OTHER(readlinkat), OTHER(truncate), OTHER(renameat),
    OTHER(renameat2), OTHER(linkat), OTHER(unlinkat),
    OTHER(mkdirat), OTHER(sync), OTHER(splice), OTHER(tee), OTHER(mmap),
    OTHER(munmap), OTHER(mprotect), OTHER(mremap), OTHER(madvise), OTHER(msync), OTHER(mlock),
    OTHER(munlock), OTHER(brk), OTHER(clone), OTHER(clone3), OTHER(execve),
    OTHER(execveat), OTHER(exit), OTHER(exit_group), OTHER(socket), OTHER(bind), OTHER(listen),
    OTHER(shutdown), OTHER(getsockopt), OTHER(setsockopt), OTHER(pipe2),
    OTHER(rt_sigsuspend), OTHER(rt_sigtimedwait), OTHER(rt_sigprocmask), OTHER(rt_sigreturn),
    OTHER(kill), OTHER(tgkill), OTHER(restart_syscall), OTHER(sched_yield),
    OTHER(sched_setaffinity), OTHER(membarrier), OTHER(getrandom), OTHER(semop), OTHER(semtimedop),
    OTHER(msgsnd), OTHER(msgrcv), OTHER(mq_timedsend), OTHER(mq_timedreceive), OTHER(io_submit),
    OTHER(io_getevents), OTHER(io_pgetevents), OTHER(process_vm_readv), OTHER(process_vm_writev),
    OTHER(futex_waitv),

#ifdef SYS_open // younger architectures have only their successors
    CALL(epoll_wait, EPOLL), CALL(poll, POLL), CALL(select, SELECT), CALL(vfork, CHILD),
    OTHER(open), OTHER(creat), OTHER(stat), OTHER(lstat), OTHER(access), OTHER(readlink),
    OTHER(rename), OTHER(link), OTHER(unlink), OTHER(mkdir), OTHER(rmdir), OTHER(fork),
    OTHER(pause),
#endif
};
// clang-format on

struct syscall syscall_describe(int64_t number)
{
    bool is_listed = number >= 0 && (uint64_t)number < sizeof syscalls / sizeof *syscalls;
    return is_listed ? syscalls[number] : (struct syscall){0};
}
