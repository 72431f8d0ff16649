#include "tools/record_target.h"

#include "profiler/proc.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

void target_init(struct target *target)
{
    *target = (struct target){0};
    inheritance_save(&target->inheritance);
    // A full disk or a closed pipe must reach us as an error, so that we can close the file.
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); // if it were ignored, the command's status would be thrown away

    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGTERM);
    if (!sigismember(&target->inheritance.ignored, SIGHUP)) // as under nohup
        sigaddset(&watched, SIGHUP);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    target->signal_fd = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
}

void target_clear(struct target *target)
{
    close(target->signal_fd);
}

void target_follow(struct target *target, pid_t pid, bool launched)
{
    struct proc_stat stat;
    target->pid = pid;
    target->launched = launched;
    target->start_ticks = proc_stat(pid, pid, &stat) ? stat.start_ticks : -1;
}

static bool attached_is_gone(const struct target *target)
{
    struct proc_stat stat;
    if (!proc_stat(target->pid, target->pid, &stat) || stat.start_ticks != target->start_ticks)
        return true;
    if (stat.state != 'Z')
        return false;
    // The main thread may exit before the others.
    g_autoptr(GArray) threads = proc_threads(target->pid);
    return threads->len <= 1;
}

// It is not reaped yet, so that the kernel can still be asked for its CPU time.
static bool launched_is_gone(const struct target *target)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)target->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid == target->pid;
}

bool target_has_exited(struct target *target)
{
    if (!target->exited)
        target->exited = target->launched ? launched_is_gone(target) : attached_is_gone(target);
    return target->exited;
}

bool target_handle_signals(struct target *target)
{
    bool stop = false;
    for (struct signalfd_siginfo info; read(target->signal_fd, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        stop = true;
        // A terminal signals its whole foreground group, where the command has had its own.
        bool has_it = info.ssi_code == SI_KERNEL && getpgid(target->pid) == getpgrp();
        if (target->launched && !target->exited && !has_it)
            kill(target->pid, (int)info.ssi_signo);
    }
    return stop || target_has_exited(target);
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
