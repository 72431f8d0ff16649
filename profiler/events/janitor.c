// It is forked from a process with threads, so it keeps to system calls and snprintf.
#include "profiler/events/janitor.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define RETRY_US 20000
#define RETRY_LIMIT 1500 // the kernel takes a while to close a dead process's events

enum { LINE_FD, COMMANDS_FD, FIRST_OTHER_FD };

static void remove_events(const char *prefix, unsigned count)
{
    int retries = 0;
    for (unsigned number = 0; number < count; number++) {
        char command[128];
        int size = snprintf(command, sizeof command, "-:%s%u\n", prefix, number);
        while (write(COMMANDS_FD, command, size) < 0 && errno == EBUSY && retries++ < RETRY_LIMIT)
            usleep(RETRY_US);
    }
}

static void serve(int line, int root, const char *prefix)
{
    // A pipe, a terminal or a perf event that we kept open would outlive the recorder.
    int commands = openat(root, "uprobe_events", O_WRONLY | O_APPEND);
    commands = fcntl(commands, F_DUPFD, FIRST_OTHER_FD);
    if (commands < 0 || dup2(line, LINE_FD) < 0 || dup2(commands, COMMANDS_FD) < 0 || chdir("/"))
        return;
    closefrom(FIRST_OTHER_FD);
    setsid();
    prctl(PR_SET_NAME, "probe-janitor");

    unsigned count = 0;
    for (unsigned told; TEMP_FAILURE_RETRY(read(LINE_FD, &told, sizeof told)) == sizeof told;) {
        if (told == 0)
            return;
        count = told;
    }
    remove_events(prefix, count);
}

int janitor_start(int root, const char *prefix)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t between = fork();
    if (between == 0) {
        if (fork() == 0)
            serve(ends[1], root, prefix);
        _exit(0);
    }
    close(ends[1]);
    if (between > 0)
        TEMP_FAILURE_RETRY(waitpid(between, NULL, 0));
    return ends[0];
}

static void tell(int line, unsigned count)
{
    send(line, &count, sizeof count, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void janitor_expect(int line, unsigned number)
{
    tell(line, number + 1);
}

void janitor_dismiss(int line)
{
    if (line < 0)
        return;
    tell(line, 0);
    setsockopt(line, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1},
               sizeof(struct timeval));
    recv(line, &(char){0}, 1, 0);
    close(line);
}
