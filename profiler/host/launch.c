#include "profiler/host/launch.h"

#include "profiler/host/file_open.h"
#include "profiler/host/host.h"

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

static GString *find(const char *name)
{
    g_autofree char *path = g_find_program_in_path(name);
    if (path)
        return g_string_new(path);
    errno = strchr(name, '/') && access(name, F_OK) == 0 ? EACCES : ENOENT;
    return NULL;
}

char *launch_find(const char *name, GError **error)
{
    GString *path = HOST_TEXT(find(name), "find %s", name);
    if (!path)
        fail_command(name, errno, error);
    return path ? g_string_free(path, false) : NULL;
}

// Each variable with its NUL.
static GString *list_environment(void)
{
    GString *all = g_string_new(NULL);
    for (char **variable = environ; variable && *variable; variable++)
        g_string_append_len(all, *variable, (gssize)strlen(*variable) + 1);
    return all;
}

char **launch_environment(void)
{
    g_autoptr(GString) all = HOST_TEXT(list_environment(), "environment");
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    for (size_t at = 0; all && at < all->len; at += strlen(all->str + at) + 1)
        g_strv_builder_add(variables, all->str + at);
    return g_strv_builder_end(variables);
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

static bool fork_child(struct launch *launch, const char *path, char **argv, char **environment,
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
        return stall_fail(error, STALL_ERROR_FAILED,
                          "cannot start %s: %s; check the limits on processes and memory", argv[0],
                          g_strerror(cause));
    }
    launch->pid = pid;
    launch->socket = ends[0];
    return true;
}

struct launch *launch_fork(const char *path, char **argv, char **environment,
                           const struct inheritance *inheritance, GError **error)
{
    struct launch launch = {.socket = -1};
    if (!HOST_TRY(error, fork_child(&launch, path, argv, environment, inheritance, error), "fork"))
        return NULL;
    launch.pid = (pid_t)HOST_NUMBER(launch.pid, 0, "child");
    launch.name = g_strdup(argv[0]);
    return g_memdup2(&launch, sizeof launch);
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

static bool release(struct launch *launch, GError **error)
{
    int cause = 0;
    // A successful exec closes the child's end, and nothing is read.
    if (send(launch->socket, "!", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(launch->socket, &cause, sizeof cause)) < 0)
        cause = errno;
    launch->running = cause == 0;
    return launch->running || fail_command(launch->name, cause, error);
}

bool launch_release(struct launch *launch, GError **error)
{
    return HOST_TRY(error, release(launch, error), "exec");
}

void launch_free(struct launch *launch)
{
    if (!launch)
        return;
    file_close(launch->socket);
    if (launch->socket >= 0 && !launch->running)
        TEMP_FAILURE_RETRY(waitpid(launch->pid, NULL, 0));
    g_free(launch->name);
    g_free(launch);
}
