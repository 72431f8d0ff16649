// Finds out which of the words that threads wait on lie in memory that processes share, and writes
// the table shared_lock. The kernel does not report such mappings, so /proc is read now and then.
#pragma once

#include "profiler/session/session.h"

// As the kernel keys a shared futex.
struct shared_word {
    int64_t device, inode, offset;
};

struct shared_words;

struct shared_words *shared_words_new(struct session *session);
void shared_words_free(struct shared_words *words);
void shared_words_process_ended(struct shared_words *words, const struct live_process *process);

// Whether the word at `address` is shared; if so it sets `word`. Writes a row if that is news. It
// is never so while the target is one process, which is spared the reading.
bool shared_words_note(struct shared_words *words, const struct live_process *process,
                       uint64_t address, int64_t time_ns, struct shared_word *word);

// Where a process maps a word; 0 if it does not.
uint64_t shared_words_address(struct shared_words *words, const struct live_process *process,
                              struct shared_word word, int64_t time_ns);
