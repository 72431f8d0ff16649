// Numbers the words of memory that threads wait on, so that a word has one number wherever each
// process maps it, and equal addresses that are private to two processes have two.
#pragma once

#include "schema/recording.h"

struct lock_words;

// Borrows the recording.
struct lock_words *lock_words_new(const struct recording *recording);
void lock_words_free(struct lock_words *words);
typedef struct lock_words LockWords;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LockWords, lock_words_free)

// The word that a process had at `address` then. Numbers are given out in order, from 1.
uint32_t lock_words_find(struct lock_words *words, uint32_t process_id, uint64_t address,
                         int64_t time_ns);
