// bystander FIFO [PID]: a process that is none of the recorder's business, and does all that it can
// to be noticed. With a secret on its stack it computes, starts a child and writes to FIFO, until
// nobody reads that. With PID, which takes root, it does so under that pid.
#include "workload.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static NAMED void private_business(const char *self, int fifo)
{
    volatile char secrets[4096];
    for (size_t i = 0; i < sizeof secrets; i++)
        secrets[i] = "on-a-private-stack"[i % 19];
    do {
        compute_for(15 * MS);
        if (fork() == 0) {
            execl(self, self, NULL);
            _exit(1);
        }
        wait(NULL);
    } while (write(fifo, "\n", 1) == 1);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 0;
    if (argc > 2) {
        pid_t pid = (pid_t)strtol(argv[2], NULL, 10);
        struct clone_args as = {
            .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
        long child = syscall(SYS_clone3, &as, sizeof as);
        if (child != 0)
            return child < 0 || wait(NULL) < 0;
        execl(argv[0], argv[0], argv[1], NULL);
        return 1;
    }
    dprintf(1, "%d\n", getpid());
    private_business(argv[0], open(argv[1], O_WRONLY));
    return 0;
}
