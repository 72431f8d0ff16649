// A small HTTP server on loopback, whose four workers share an epoll set: shop_server PORT
//
//   /price    takes a mutex, which /reload holds while it reads the FIFO `prices`
//   /ledger   takes a shared lock on the file `ledger`
//   /picture  maps memory
//
// The main thread serves nobody. On SIGUSR1 it maps and fills 512 MB. On SIGUSR2 it locks `ledger`.
#include "workload.h"

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static int listener, poller;
static pthread_mutex_t price_lock = PTHREAD_MUTEX_INITIALIZER;

static NAMED void look_up_price(void)
{
    pthread_mutex_lock(&price_lock);
    compute(200);
    pthread_mutex_unlock(&price_lock);
}

static NAMED void reload_prices(void)
{
    char price;
    int prices = open("prices", O_RDWR);
    pthread_mutex_lock(&price_lock);
    if (read(prices, &price, 1) != 1)
        err(1, "prices");
    pthread_mutex_unlock(&price_lock);
    close(prices);
}

static NAMED void read_ledger(void)
{
    int ledger = open("ledger", O_RDONLY);
    if (flock(ledger, LOCK_SH) != 0)
        err(1, "ledger");
    close(ledger);
}

static inline __attribute__((always_inline)) void use_memory(size_t bytes, int flags)
{
    void *memory = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (memory == MAP_FAILED || munmap(memory, bytes) != 0)
        err(1, "mmap");
}

static NAMED void scale_picture(void)
{
    use_memory(1 << 16, 0);
}

static NAMED void rebuild_index(void)
{
    use_memory(512 << 20, MAP_POPULATE);
}

static void watch(int operation, int socket)
{
    epoll_ctl(poller, operation, socket,
              &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.fd = socket}});
}

static NAMED void answer(int socket)
{
    static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 16\r\n\r\n{\"state\":\"done\"}";
    char request[256] = "";
    if (read(socket, request, sizeof request - 1) <= 0) {
        close(socket);
        return;
    }
    if (strstr(request, "/price"))
        look_up_price();
    if (strstr(request, "/reload"))
        reload_prices();
    if (strstr(request, "/ledger"))
        read_ledger();
    if (strstr(request, "/picture"))
        scale_picture();
    send(socket, reply, sizeof reply - 1, MSG_NOSIGNAL);
    watch(EPOLL_CTL_MOD, socket);
}

static NAMED void *work(void *unused)
{
    for (struct epoll_event event;;) {
        if (epoll_wait(poller, &event, 1, -1) != 1)
            continue;
        if (event.data.fd == listener) {
            watch(EPOLL_CTL_ADD, accept(listener, NULL, NULL));
            watch(EPOLL_CTL_MOD, listener);
        } else {
            answer(event.data.fd);
        }
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: shop_server PORT");
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); // so that filling memory is slow on any machine
    sigset_t chores;
    sigemptyset(&chores);
    sigaddset(&chores, SIGUSR1);
    sigaddset(&chores, SIGUSR2);
    sigprocmask(SIG_BLOCK, &chores, NULL);

    const struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (const struct sockaddr *)&address, sizeof address) || listen(listener, 64))
        err(1, "listen");
    poller = epoll_create1(0);
    watch(EPOLL_CTL_ADD, listener);
    for (int i = 0; i < 4; i++)
        pthread_create(&(pthread_t){0}, NULL, work, NULL);
    for (int chore; sigwait(&chores, &chore) == 0;)
        chore == SIGUSR1 ? rebuild_index() : read_ledger();
    return 1;
}
