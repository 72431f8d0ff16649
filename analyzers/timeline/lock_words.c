#include "analyzers/timeline/lock_words.h"

// A word of a shared object; or with no device, of the address space of process `object`.
struct word {
    int64_t device, object, offset;
};

struct lock_words {
    GHashTable *numbers; // by struct word
    GHashTable *rows;    // by private struct word: its struct shared_lock rows, in time order
};

static guint hash_word(const void *data)
{
    const struct word *word = data;
    return g_int64_hash(&word->offset) * 31 + g_int64_hash(&word->object);
}

static gboolean equal_words(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct word)) == 0;
}

struct lock_words *lock_words_new(const struct recording *recording)
{
    struct lock_words *words = g_new(struct lock_words, 1);
    *words = (struct lock_words){
        g_hash_table_new_full(hash_word, equal_words, g_free, NULL),
        g_hash_table_new_full(hash_word, equal_words, g_free, (GDestroyNotify)g_ptr_array_unref)};
    for (size_t i = 0; i < recording->shared_lock_count; i++) {
        struct shared_lock *row = &recording->shared_locks[i];
        struct word word = {NONE, row->process_id, (int64_t)row->address};
        GPtrArray *rows = g_hash_table_lookup(words->rows, &word);
        if (!rows)
            g_hash_table_insert(words->rows, g_memdup2(&word, sizeof word),
                                rows = g_ptr_array_new());
        g_ptr_array_add(rows, row);
    }
    return words;
}

void lock_words_free(struct lock_words *words)
{
    if (!words)
        return;
    g_hash_table_unref(words->numbers);
    g_hash_table_unref(words->rows);
    g_free(words);
}

uint32_t lock_words_find(struct lock_words *words, uint32_t process_id, uint64_t address,
                         int64_t time_ns)
{
    struct word word = {NONE, process_id, (int64_t)address};
    const GPtrArray *rows = g_hash_table_lookup(words->rows, &word);
    for (guint i = rows ? rows->len : 0; i-- > 0;) {
        const struct shared_lock *row = rows->pdata[i];
        if (i > 0 && row->time_ns > time_ns)
            continue;
        if (row->device != NONE)
            word = (struct word){row->device, row->inode, row->offset};
        break;
    }
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(words->numbers, &word));
    if (!number)
        g_hash_table_insert(words->numbers, g_memdup2(&word, sizeof word),
                            GUINT_TO_POINTER(number = g_hash_table_size(words->numbers) + 1));
    return number;
}
