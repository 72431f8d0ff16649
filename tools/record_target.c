#include "tools/record_target.h"

#include "profiler/host/clock.h"
#include "tools/interrupt.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_GRACE_MS 2000
#define AWAIT_STEP_MS 50

static sigset_t stop_signals(const struct target *target)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    if (!sigismember(&target->inheritance.ignored, SIGHUP)) // as under nohup
        sigaddset(&set, SIGHUP);
    return set;
}

// Starting reads what the user names, which may be a pipe that nobody writes.
static void *guard_start(void *data)
{
    const struct target *target = data;
    sigset_t set = stop_signals(target);
    struct pollfd ready[] = {{target->guard_fd, POLLIN}, {signalfd(-1, &set, SFD_CLOEXEC), POLLIN}};
    TEMP_FAILURE_RETRY(poll(ready, G_N_ELEMENTS(ready), -1));
    close(ready[1].fd);
    if (poll(ready, 1, START_GRACE_MS) == 0)
        interrupt_die(sigwaitinfo(&set, NULL));
    return NULL;
}

static void end_guard(struct target *target)
{
    if (!target->guard)
        return;
    eventfd_write(target->guard_fd, 1);
    g_thread_join(g_steal_pointer(&target->guard));
}

void target_init(struct target *target)
{
    *target = (struct target){0};
    inheritance_save(&target->inheritance);
    // A full disk or a closed pipe must reach us as an error, so that we can close the file.
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); // if it were ignored, the command's status would be thrown away

    sigset_t watched = stop_signals(target);
    sigaddset(&watched, SIGCHLD);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    target->signal_fd = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    target->guard_fd = eventfd(0, EFD_CLOEXEC);
    if (target->guard_fd >= 0)
        target->guard = g_thread_try_new("guard", guard_start, target, NULL);
}

void target_clear(struct target *target)
{
    end_guard(target);
    close(target->guard_fd);
    close(target->signal_fd);
}

void target_follow(struct target *target, pid_t pid)
{
    end_guard(target);
    target->pid = pid;
}

// It is not reaped yet, so that the kernel can still be asked for its CPU time.
bool target_has_exited(struct target *target)
{
    siginfo_t info = {0};
    if (target->pid && !target->exited)
        waitid(P_PID, (id_t)target->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    target->exited |= info.si_pid != 0;
    return target->exited;
}

bool target_handle_signals(struct target *target)
{
    bool stop = false;
    for (struct signalfd_siginfo info; read(target->signal_fd, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        stop = true;
        target->signalled_ns = target->signalled_ns ?: clock_now_ns();
        // A terminal signals its whole foreground group, where the command has had its own.
        bool has_it = info.ssi_code == SI_KERNEL && getpgid(target->pid) == getpgrp();
        if (target->pid && !target->exited && !has_it)
            kill(target->pid, (int)info.ssi_signo);
    }
    return stop || target_has_exited(target);
}

bool target_is_out_of_time(const struct target *target, int64_t start_ns, int64_t patience_ns,
                           int64_t grace_ns)
{
    int64_t now_ns = clock_now_ns();
    return now_ns - start_ns > patience_ns ||
           (target->signalled_ns && now_ns - MAX(start_ns, target->signalled_ns) > grace_ns);
}

bool target_await(struct target *target, struct background *background, int64_t patience_ns,
                  int64_t grace_ns)
{
    end_guard(target);
    for (int64_t start_ns = clock_now_ns(); background_is_busy(background);) {
        if (target_is_out_of_time(target, start_ns, patience_ns, grace_ns))
            return false;
        struct pollfd ready[] = {{target->signal_fd, POLLIN}, {background_fd(background), POLLIN}};
        if (poll(ready, G_N_ELEMENTS(ready), AWAIT_STEP_MS) > 0 && ready[0].revents)
            target_handle_signals(target);
    }
    return true;
}

int target_wait(struct target *target)
{
    while (!target_has_exited(target)) {
        poll(&(struct pollfd){target->signal_fd, POLLIN}, 1, -1);
        target_handle_signals(target);
    }
    int status = 0;
    waitpid(target->pid, &status, 0);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
