// Stops threads as a debugger does, until stdin ends.
//
//   tracer TID...
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        pid_t tid = (pid_t)atol(argv[i]);
        if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0 ||
            ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0 || waitpid(tid, NULL, __WALL) != tid)
            return 1;
    }
    puts("stopped");
    fflush(stdout);
    getchar();
    return 0;
}
