// The keeper is forked from a process with threads, so it keeps to system calls.
#include "profiler/host/jvm_trigger.h"

#include "profiler/host/file_open.h"
#include "profiler/host/host.h"
#include "profiler/host/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_MS 20

enum { LINE_FD, TMP_FD, PROCESS_FD, FIRST_OTHER_FD };

struct trigger {
    pid_t pid;
    const struct proc_status *status;
    int fds[FIRST_OTHER_FD];
    char file[32], socket[32];
};

// A pipe, a terminal or a perf event that it kept open would outlive the recorder.
static bool detach(const struct trigger *trigger)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "attach-janitor");
    int moved[FIRST_OTHER_FD];
    for (int i = 0; i < FIRST_OTHER_FD; i++)
        moved[i] = fcntl(trigger->fds[i], F_DUPFD, FIRST_OTHER_FD);
    for (int i = 0; i < FIRST_OTHER_FD; i++)
        if (moved[i] < 0 || dup2(moved[i], i) < 0)
            return false;
    closefrom(FIRST_OTHER_FD);
    return chdir("/") == 0;
}

// A process that has exited has no root, even as a zombie.
static bool is_wanted(const struct trigger *trigger)
{
    struct stat file;
    return fstatat(TMP_FD, trigger->socket, &file, AT_SYMLINK_NOFOLLOW) != 0 &&
           readlinkat(PROCESS_FD, "root", &(char){0}, 1) > 0;
}

static void keep(const struct trigger *trigger)
{
    int fd = openat(TMP_FD, trigger->file, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return;
    // The JVM heeds the file only if its own user owns it.
    const struct proc_status *status = trigger->status;
    if ((status->uid == geteuid() || fchown(fd, status->uid, status->gid) == 0) &&
        is_wanted(trigger) && kill(trigger->pid, SIGQUIT) == 0) {
        send(LINE_FD, "!", 1, MSG_NOSIGNAL);
        struct pollfd line = {LINE_FD, POLLIN};
        while (is_wanted(trigger)) {
            if (poll(&line, 1, LOOK_MS) <= 0)
                continue;
            if (read(LINE_FD, &(char){0}, 1) == 1)
                break;
            line.fd = -1;
        }
    }
    unlinkat(TMP_FD, trigger->file, 0);
}

static int start(pid_t pid, const struct proc_status *status)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    g_autofree char *process = g_strdup_printf("/proc/%d", pid);
    struct trigger trigger = {
        pid, status, {ends[1], remote_locate(pid, "/tmp"), open(process, O_PATH | O_CLOEXEC)}};
    g_snprintf(trigger.file, sizeof trigger.file, ".attach_pid%d", status->own_pid);
    g_snprintf(trigger.socket, sizeof trigger.socket, ".java_pid%d", status->own_pid);
    pid_t between = fork();
    if (between == 0) {
        if (fork() == 0 && detach(&trigger))
            keep(&trigger);
        _exit(0);
    }
    for (int i = 0; i < FIRST_OTHER_FD; i++)
        file_close(trigger.fds[i]);
    if (between > 0)
        TEMP_FAILURE_RETRY(waitpid(between, NULL, 0));
    if (TEMP_FAILURE_RETRY(read(ends[0], &(char){0}, 1)) == 1)
        return ends[0];
    close(ends[0]);
    return -1;
}

int jvm_trigger_start(pid_t pid, const struct proc_status *status)
{
    return HOST_HANDLE(start(pid, status), "signal the JVM %d", pid);
}

void jvm_trigger_withdraw(int line)
{
    if (line < 0)
        return;
    send(line, "!", 1, MSG_NOSIGNAL);
    poll(&(struct pollfd){line, POLLIN}, 1, 1000);
    close(line);
}
