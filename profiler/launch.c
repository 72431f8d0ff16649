#include "profiler/launch.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct launch {
    pid_t pid;
    char *name;
    int socket; // carries the word to go, and back the errno of a failed exec
    bool running;
};

void inheritance_save(struct inheritance *inheritance)
{
    sigprocmask(SIG_BLOCK, NULL, &inheritance->blocked);
    sigemptyset(&inheritance->ignored);
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inheritance->ignored, number);
    }
    getrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
}

static bool fail_command(const char *name, int cause, GError **error)
{
    if (cause == ENOENT)
        return stall_fail(error, STALL_ERROR_NO_COMMAND,
                          "cannot run %s: no such command or interpreter; check the name and PATH",
                          name);
    return stall_fail(error, STALL_ERROR_BAD_COMMAND,
                      "cannot run %s: %s; check that it is a program that you may execute", name,
                      g_strerror(cause));
}

char *launch_find(const char *name, GError **error)
{
    char *path = g_find_program_in_path(name);
    if (!path)
        fail_command(name, strchr(name, '/') && access(name, F_OK) == 0 ? EACCES : ENOENT, error);
    return path;
}

// We have threads, so the child may only make system calls.
G_GNUC_NORETURN static void run_child(int socket, const char *path, char **argv, char **environment,
                                      const struct inheritance *inheritance)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(socket, &go, 1)) != 1)
        _exit(125);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, sigismember(&inheritance->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);

    execvpe(path, argv, environment); // unlike execve, it runs a script that has no #! line
    int cause = errno;
    send(socket, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(126);
}

struct launch *launch_fork(const char *path, char **argv, char **environment,
                           const struct inheritance *inheritance, GError **error)
{
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], path, argv, environment, inheritance);
    }
    int cause = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        g_set_error(error, STALL_ERROR, STALL_ERROR_FAILED,
                    "cannot start %s: %s; check the limits on processes and memory", argv[0],
                    g_strerror(cause));
        return NULL;
    }
    struct launch *launch = g_new(struct launch, 1);
    *launch = (struct launch){.pid = pid, .name = g_strdup(argv[0]), .socket = ends[0]};
    return launch;
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

bool launch_release(struct launch *launch, GError **error)
{
    int cause = 0;
    // A successful exec closes the child's end, and nothing is read.
    if (send(launch->socket, "!", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(launch->socket, &cause, sizeof cause)) < 0)
        cause = errno;
    launch->running = cause == 0;
    return launch->running || fail_command(launch->name, cause, error);
}

void launch_free(struct launch *launch)
{
    if (!launch)
        return;
    close(launch->socket);
    if (!launch->running)
        TEMP_FAILURE_RETRY(waitpid(launch->pid, NULL, 0));
    g_free(launch->name);
    g_free(launch);
}
