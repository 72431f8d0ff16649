// Loads a server on loopback until stdin ends, and then prints when each request was due, sent and
// answered. Requests come at random moments, whether or not the server keeps up.
//
//   client PORT REQUESTS_PER_S CONNECTIONS REQUEST END_OF_REPLY
#include "workload.h"

#include <arpa/inet.h>
#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_CONNECTIONS = 64 };

struct connection {
    pthread_t thread;
    int socket;
    unsigned short seed[3];
    char *log;
    size_t log_bytes;
};

static const char *request, *end_of_reply;
static double mean_gap_ns;
static atomic_bool done;

static void ask(int socket)
{
    if (write(socket, request, strlen(request)) < 0)
        err(1, "write");
    char reply[4096];
    size_t length = 0, end_length = strlen(end_of_reply);
    while (length < end_length ||
           memcmp(reply + length - end_length, end_of_reply, end_length) != 0) {
        ssize_t got = read(socket, reply + length, sizeof reply - length);
        if (got <= 0)
            errx(1, "no whole reply: %.*s", (int)length, reply);
        length += (size_t)got;
    }
}

static void *keep_asking(void *data)
{
    struct connection *connection = data;
    FILE *log = open_memstream(&connection->log, &connection->log_bytes);
    for (int64_t due_ns = now_ns(); !done;) {
        due_ns += (int64_t)(-log1p(-erand48(connection->seed)) * mean_gap_ns);
        if (due_ns > now_ns())
            sleep_for(due_ns - now_ns());
        int64_t start_ns = now_ns();
        ask(connection->socket);
        fprintf(log, "{\"due_ns\": %ld, \"start_ns\": %ld, \"end_ns\": %ld}\n", due_ns, start_ns,
                now_ns());
    }
    fclose(log);
    return NULL;
}

int main(int argc, char **argv)
{
    int count = argc == 6 ? atoi(argv[3]) : 0;
    if (count < 1 || count > MOST_CONNECTIONS)
        errx(2, "usage: client PORT REQUESTS_PER_S CONNECTIONS REQUEST END_OF_REPLY");
    const struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
    mean_gap_ns = 1e9 * count / atof(argv[2]);
    request = argv[4];
    end_of_reply = argv[5];

    static struct connection connections[MOST_CONNECTIONS];
    for (int i = 0; i < count; i++) {
        struct connection *connection = &connections[i];
        connection->seed[2] = (unsigned short)(i + 1);
        connection->socket = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(connection->socket, (const struct sockaddr *)&address, sizeof address) != 0)
            err(1, "connect");
        pthread_create(&connection->thread, NULL, keep_asking, connection);
    }
    getchar();
    done = true;
    for (int i = 0; i < count; i++) {
        pthread_join(connections[i].thread, NULL);
        fputs(connections[i].log, stdout);
    }
    return 0;
}
