// The input is a snapshot of a thread and its memory, for the readers of CPython, HotSpot, V8 and
// Go.
#include "tests/replay/snapshot.c" // NOLINT(bugprone-suspicious-include)

#define CHANGES_LIMIT 4

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

// Bytes change where they are, as in a process. To move them would only break the file's framing.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room G_GNUC_UNUSED, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    const size_t word = sizeof(uint64_t);
    for (int left = g_rand_int_range(random, 0, CHANGES_LIMIT); size > word && left >= 0; left--) {
        uint8_t *to = data + g_rand_int(random) % (size - word);
        if (g_rand_boolean(random))
            LLVMFuzzerMutate(to, word, word);
        else
            memmove(to, data + g_rand_int(random) % (size - word) / word * word, word);
    }
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autoptr(GVariant) snapshot =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(SNAPSHOT_TYPE), bytes, false));
    g_autoptr(GString) lines = g_string_new(NULL);
    snapshot_play(snapshot, lines);
    return 0;
}
