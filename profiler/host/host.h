// The one way in which the recorder learns of the machine, apart from its feed: the clock, /proc,
// /sys, the target's memory and its sockets. Each look is a question in plain text, such as
// "read /proc/41/stat", whose answer is some bytes or an errno.
//
// A thread normally has no host, and the machine answers at no further cost. A host may write the
// answers down, or give them in place of the machine, which is then neither read nor touched.
#pragma once

#include "schema/error.h"

#include <stdint.h>
#include <sys/types.h>

struct host {
    // Answers in place of the machine, or returns NULL and sets errno. May be NULL.
    GString *(*answer)(struct host *host, const char *question);
    // Is told each answer; for a NULL one, errno is set. May be NULL.
    void (*observe)(struct host *host, const char *question, const GString *answer);
};

// Gives the calling thread a host, or none, and returns the one that it had.
struct host *host_use(struct host *host);

static inline bool host_stands_in(const struct host *host)
{
    return host && host->answer;
}

// Whether the machine itself answers the calling thread.
bool host_is_live(void);

// In each of these macros, `live` is an expression that asks the machine, and the rest is the
// question, as for printf. `live` runs with no host, so all that it does counts as one question. It
// does not run if a host stands in.

// For an action with no answer.
#define HOST_DO(live)                                                                              \
    do {                                                                                           \
        struct host *host_ = host_use(NULL);                                                       \
        if (!host_stands_in(host_))                                                                \
            live;                                                                                  \
        host_use(host_);                                                                           \
    } while (0)

#define HOST_ASK_(type, otherwise, live, exchange, ...)                                            \
    ({                                                                                             \
        struct host *host_ = host_use(NULL);                                                       \
        type answer_ = host_stands_in(host_) ? (otherwise) : (live);                               \
        host_use(host_);                                                                           \
        host_ ? exchange(answer_, __VA_ARGS__) : answer_;                                          \
    })

// A new GString, or NULL and errno.
#define HOST_TEXT(live, ...) HOST_ASK_(GString *, NULL, live, host_exchange, __VA_ARGS__)
// An int64_t, which is `otherwise` if a host has no answer.
#define HOST_NUMBER(live, otherwise, ...)                                                          \
    HOST_ASK_(int64_t, otherwise, live, host_exchange_number, __VA_ARGS__)
// How many of the `size` bytes at `buffer` were filled, or -1 and errno.
#define HOST_FILL(buffer, size, live, ...)                                                         \
    HOST_ASK_(ssize_t, -1, live, host_exchange_bytes, buffer, size, __VA_ARGS__)
// Assigns to a variable that holds no pointer. It stays as it is if a host has no answer.
#define HOST_ASSIGN(variable, live, ...)                                                           \
    (void)HOST_FILL(&(variable), sizeof(variable),                                                 \
                    ((variable) = (live), (ssize_t)sizeof(variable)), __VA_ARGS__)
// True, or else false with `error` set.
#define HOST_TRY(error, live, ...)                                                                 \
    HOST_ASK_(bool, false, live, host_exchange_outcome, error, __VA_ARGS__)
// A descriptor that is used only in other questions, or -1. A stand-in gives one of /dev/null.
#define HOST_HANDLE(live, ...) HOST_ASK_(int, -1, live, host_exchange_handle, __VA_ARGS__)
// A descriptor of a file that is too large to be an answer, or -1. The answer is its path, and a
// stand-in opens that unless the file has changed.
#define HOST_FILE(live, ...) HOST_ASK_(int, -1, live, host_exchange_file, __VA_ARGS__)

// For the macros. Each takes the machine's answer, if it was asked, and returns the one that holds.
GString *host_exchange(GString *text, const char *format, ...) G_GNUC_PRINTF(2, 3);
int64_t host_exchange_number(int64_t number, const char *format, ...) G_GNUC_PRINTF(2, 3);
ssize_t host_exchange_bytes(ssize_t filled, void *buffer, size_t size, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
bool host_exchange_outcome(bool succeeded, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
int host_exchange_handle(int fd, const char *format, ...) G_GNUC_PRINTF(2, 3);
int host_exchange_file(int fd, const char *format, ...) G_GNUC_PRINTF(2, 3);

// An outcome as an answer: empty for success, else the error's code, a space and its message.
GString *host_spell_outcome(bool succeeded, const GError *cause);
// Reads that. A NULL `answer` is STALL_ERROR_UNSUPPORTED.
bool host_parse_outcome(const GString *answer, GError **error);

// Our own pid.
pid_t host_pid(void);
uint32_t host_random(void);
