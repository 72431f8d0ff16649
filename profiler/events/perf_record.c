#include "profiler/events/perf_record.h"

#include <sys/sysmacros.h>

// A read past the end gives zeros and sets `failed`, so that one check follows many reads.
struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static const void *take(struct cursor *cursor, uint64_t size)
{
    if (size > (uint64_t)(cursor->end - cursor->at)) {
        cursor->failed = true;
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

static void take_into(struct cursor *cursor, void *value, size_t size)
{
    const void *bytes = take(cursor, size);
    if (bytes)
        memcpy(value, bytes, size);
}

static uint64_t take_u64(struct cursor *cursor)
{
    uint64_t value = 0;
    take_into(cursor, &value, sizeof value);
    return value;
}

static uint32_t take_u32(struct cursor *cursor)
{
    uint32_t value = 0;
    take_into(cursor, &value, sizeof value);
    return value;
}

static const char *take_string(struct cursor *cursor)
{
    if (!memchr(cursor->at, '\0', (size_t)(cursor->end - cursor->at)))
        cursor->failed = true;
    return (const char *)cursor->at;
}

static void take_thread_and_time(struct cursor *cursor, struct record *record)
{
    record->pid = (pid_t)take_u32(cursor);
    record->tid = (pid_t)take_u32(cursor);
    record->time_ns = (int64_t)take_u64(cursor);
}

static uint32_t take_cpu(struct cursor *cursor)
{
    uint32_t cpu = take_u32(cursor);
    take_u32(cursor);
    return cpu;
}

static void take_user_state(struct cursor *cursor, struct capture *capture)
{
    uint64_t abi = take_u64(cursor);
    for (size_t i = 0; abi != PERF_SAMPLE_REGS_ABI_NONE && i < arch.perf_count; i++) {
        capture->registers.value[arch.perf_order[i]] = take_u64(cursor);
        capture->registers.known |= UINT64_C(1) << arch.perf_order[i];
    }

    uint64_t room = take_u64(cursor);
    if (room == 0)
        return;
    capture->stack = take(cursor, room);
    capture->stack_bytes = take_u64(cursor);
    if (capture->stack_bytes > room || room % 8 != 0)
        cursor->failed = true;
}

static void take_sample(struct cursor *cursor, uint64_t layout, uint16_t misc,
                        struct record *record)
{
    struct hit *hit = &record->hit;
    *hit = (struct hit){0};
    record->id = take_u64(cursor);
    hit->capture.ip = take_u64(cursor);
    take_thread_and_time(cursor, record);
    if (layout == LAYOUT_FULL)
        take_u64(cursor); // the data address
    record->cpu = take_cpu(cursor);
    if (layout == LAYOUT_FULL) {
        uint64_t length = take_u64(cursor);
        hit->capture.chain_length = MIN(length, RECORD_LIMIT_BYTES);
        if (length > 0)
            hit->capture.chain = take(cursor, hit->capture.chain_length * sizeof(uint64_t));
    }
    hit->raw_bytes = take_u32(cursor);
    hit->raw = take(cursor, hit->raw_bytes);
    if (hit->raw_bytes % 8 != 4) // with its length, it is padded to whole words
        cursor->failed = true;
    if (layout == LAYOUT_FULL)
        take_user_state(cursor, &hit->capture);

    hit->capture.tid = record->tid;
    hit->capture.time_ns = record->time_ns;
    hit->capture.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static void take_mapping(struct cursor *cursor, struct mapping *mapping)
{
    *mapping = (struct mapping){0};
    take_u64(cursor); // pid and tid
    mapping->start = take_u64(cursor);
    mapping->end = mapping->start + take_u64(cursor);
    mapping->file_offset = take_u64(cursor);
    uint32_t major = take_u32(cursor), minor = take_u32(cursor);
    mapping->device = makedev(major, minor);
    mapping->inode = take_u64(cursor);
    take(cursor, 16); // the inode's generation, the protection and the flags
    mapping->path = take_string(cursor);
}

static void take_body(struct cursor *cursor, struct record *record)
{
    switch (record->type) {
    case RECORD_MAPPING:
        take_mapping(cursor, &record->mapping);
        break;
    case RECORD_EXEC:
    case RECORD_RENAME:
        record->task.pid = (pid_t)take_u32(cursor);
        record->task.tid = (pid_t)take_u32(cursor);
        record->task.name = take_string(cursor);
        break;
    case RECORD_FORK:
    case RECORD_EXIT:
        record->task.pid = (pid_t)take_u32(cursor);
        record->task.parent_pid = (pid_t)take_u32(cursor);
        record->task.tid = (pid_t)take_u32(cursor);
        record->task.parent_tid = (pid_t)take_u32(cursor);
        break;
    case RECORD_KERNEL_CODE:
        record->symbol.start = take_u64(cursor);
        record->symbol.size = take_u32(cursor);
        // Its type, and then its flags.
        record->symbol.is_gone = take_u32(cursor) >> 16 & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
        record->symbol.name = take_string(cursor);
        break;
    case RECORD_LOST:
        take_u64(cursor); // the event
        record->lost = take_u64(cursor);
        break;
    default:
        break;
    }
}

static enum record_type type_of(const struct perf_event_header *header)
{
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        return RECORD_SAMPLE;
    case PERF_RECORD_SWITCH:
        if (!(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
            return RECORD_SWITCH_IN;
        return header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RECORD_PREEMPT : RECORD_SLEEP;
    case PERF_RECORD_FORK:
        return RECORD_FORK;
    case PERF_RECORD_EXIT:
        return RECORD_EXIT;
    case PERF_RECORD_COMM:
        return header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_RENAME;
    case PERF_RECORD_MMAP2:
        return RECORD_MAPPING;
    case PERF_RECORD_KSYMBOL:
        return RECORD_KERNEL_CODE;
    case PERF_RECORD_LOST:
        return RECORD_LOST;
    default:
        return RECORD_OTHER;
    }
}

bool record_decode(const void *bytes, size_t size, uint64_t layout, struct record *record)
{
    enum { TRAILER_BYTES = 32 }; // sample_id_all: thread, time, CPU and id
    const struct perf_event_header *header = bytes;
    if (size < sizeof *header || header->size < sizeof *header || header->size > size ||
        header->size % 8 != 0)
        return false;
    record->type = type_of(header);

    struct cursor body = {(const uint8_t *)(header + 1), (const uint8_t *)bytes + header->size};
    if (record->type == RECORD_SAMPLE) {
        take_sample(&body, layout, header->misc, record);
        return !body.failed;
    }

    if (body.end - body.at < TRAILER_BYTES)
        return false;
    struct cursor trailer = {body.end - TRAILER_BYTES, body.end};
    body.end = trailer.at;
    take_thread_and_time(&trailer, record);
    record->cpu = take_cpu(&trailer);
    record->id = take_u64(&trailer);
    take_body(&body, record);
    return !body.failed;
}

size_t record_copy(void *to, const void *bytes, const struct record *record)
{
    size_t size = ((const struct perf_event_header *)bytes)->size;
    const struct capture *capture = &record->hit.capture;
    if (record->type != RECORD_SAMPLE || !capture->stack) {
        memcpy(to, bytes, size);
        return size;
    }

    // A stack comes last, as: its room, that many bytes, and how many of them are filled.
    uint8_t *stack = (uint8_t *)to + (capture->stack - (const uint8_t *)bytes);
    uint64_t filled = capture->stack_bytes, room = MAX(8, (filled + 7) / 8 * 8);
    size = (size_t)(stack - (uint8_t *)to) + room;
    memcpy(to, bytes, size);
    memcpy(stack - sizeof room, &room, sizeof room);
    memcpy(stack + room, &filled, sizeof filled);
    size += sizeof filled;
    ((struct perf_event_header *)to)->size = (uint16_t)size;
    return size;
}
