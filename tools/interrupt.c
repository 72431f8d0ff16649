#include "tools/interrupt.h"

#include "schema/temporary.h"

#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void handle_with(void (*handler)(int))
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

void interrupt_die(int number)
{
    temporary_remove_all();
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(128 + number); // a container's first process is spared its own signals
}

void interrupt_init(void)
{
    handle_with(interrupt_die);
}

static void fail(G_GNUC_UNUSED int number)
{
    static const char message[] = "stallscope: interrupted\n";
    temporary_remove_all();
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0) {
        G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    }
    _exit(EXIT_FAILURE);
}

void interrupt_as_failure(void)
{
    handle_with(fail);
}
