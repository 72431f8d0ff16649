#include "profiler/events/record.h"

// Packed, a record is the part of the struct that its type uses, and then what that points to. Each
// piece is its size and its bytes, padded to whole words.

static size_t used_bytes(enum record_type type)
{
    bool is_switch = type == RECORD_SWITCH_IN || type == RECORD_SLEEP || type == RECORD_PREEMPT;
    return is_switch ? offsetof(struct record, hit) : sizeof(struct record);
}

// NULL if its type has none.
static const char **string_of(struct record *record)
{
    switch (record->type) {
    case RECORD_EXEC:
    case RECORD_RENAME:
        return &record->task.name;
    case RECORD_MAPPING:
        return &record->mapping.path;
    case RECORD_KERNEL_CODE:
        return &record->symbol.name;
    default:
        return NULL;
    }
}

static void put(GString *bytes, const void *piece, uint64_t size)
{
    g_string_append_len(bytes, (const char *)&size, sizeof size);
    if (size > 0)
        g_string_append_len(bytes, piece, (gssize)size);
    g_string_append_len(bytes, "\0\0\0\0\0\0\0", (gssize)(-size % 8));
}

void record_pack(const struct record *record, GString *bytes)
{
    const struct hit *hit = &record->hit;
    const char **string = string_of((struct record *)record);
    put(bytes, record, used_bytes(record->type));
    if (string)
        put(bytes, *string, strlen(*string) + 1);
    if (record->type != RECORD_SAMPLE)
        return;
    put(bytes, hit->capture.chain, hit->capture.chain_length * sizeof(uint64_t));
    put(bytes, hit->capture.stack, hit->capture.stack_bytes);
    put(bytes, hit->capture.interpreted, hit->capture.interpreted_bytes);
    put(bytes, hit->raw, hit->raw_bytes);
}

// NULL, with a `size` of 0, unless a whole piece is there.
static const void *take(const GString *bytes, size_t *offset, size_t *size)
{
    uint64_t claimed;
    *size = 0;
    if (*offset + sizeof claimed > bytes->len)
        return NULL;
    memcpy(&claimed, bytes->str + *offset, sizeof claimed);
    size_t start = *offset + sizeof claimed;
    if (claimed > bytes->len - start)
        return NULL;
    *size = claimed;
    *offset = start + claimed + -claimed % 8;
    return bytes->str + start;
}

bool record_unpack(const GString *bytes, size_t *offset, struct record *record)
{
    size_t size;
    const void *fixed = take(bytes, offset, &size);
    *record = (struct record){0};
    if (!fixed || size > sizeof *record)
        return false;
    memcpy(record, fixed, size);
    if (size != used_bytes(record->type))
        return false;
    if (record->type == RECORD_MAPPING)
        record->mapping.binary = NULL;
    const char **string = string_of(record);
    if (string)
        return (*string = take(bytes, offset, &size)) && size > 0 && !(*string)[size - 1];
    if (record->type != RECORD_SAMPLE)
        return true;

    struct capture *capture = &record->hit.capture;
    const uint64_t *chain = take(bytes, offset, &size);
    capture->chain_length = size / sizeof *chain;
    capture->chain = capture->chain ? chain : NULL;
    const uint8_t *stack = take(bytes, offset, &capture->stack_bytes);
    capture->stack = capture->stack || capture->stack_bytes ? stack : NULL;
    const uint8_t *interpreted = take(bytes, offset, &capture->interpreted_bytes);
    capture->interpreted = capture->interpreted_bytes ? interpreted : NULL;
    record->hit.raw = take(bytes, offset, &record->hit.raw_bytes);
    return record->hit.raw != NULL;
}
