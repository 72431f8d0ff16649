// A .NET assembly that a process has mapped, and a cursor for the untrusted bytes of its tables.
#pragma once

#include "profiler/host/remote.h"

#define IMAGE_PART_BYTES_LIMIT (32 << 20)

struct image {
    pid_t pid;
    uint64_t base; // of its PE header. Addresses within it count from there
};

// 0 if it cannot be read.
static inline uint64_t image_number(const struct image *image, uint64_t address, size_t bytes)
{
    uint64_t number = 0;
    remote_copy(image->pid, image->base + address, &number, bytes);
    return number;
}

// Empty if it is too large, or cannot be read.
static inline GBytes *image_part(const struct image *image, uint64_t address, uint64_t size)
{
    size = size <= IMAGE_PART_BYTES_LIMIT ? size : 0;
    void *bytes = g_malloc(size);
    bool is_read = size && remote_read_memory(image->pid, image->base + address, bytes, size);
    return g_bytes_new_take(bytes, is_read ? size : 0);
}

// A read past the end gives 0 and sets `failed`.
struct image_cursor {
    const uint8_t *bytes;
    size_t size, at;
    bool failed;
};

static inline struct image_cursor image_cursor(GBytes *part)
{
    return (struct image_cursor){g_bytes_get_data(part, NULL), g_bytes_get_size(part)};
}

static inline uint32_t image_take(struct image_cursor *cursor, size_t bytes)
{
    uint32_t number = 0;
    cursor->failed |= cursor->at > cursor->size || bytes > cursor->size - cursor->at;
    for (size_t i = 0; !cursor->failed && i < bytes; i++)
        number |= (uint32_t)cursor->bytes[cursor->at++] << 8 * i;
    return number;
}
