// The bytes of a file or of standard input, with gzip undone.
#pragma once

#include "schema/error.h"

#include <stdint.h>

enum { BYTES_PEEK_LIMIT = 1 << 17 };

struct bytes;

// "-" is standard input.
struct bytes *bytes_open(const char *path, GError **error);
// Takes over a descriptor.
struct bytes *bytes_adopt(int fd);
void bytes_free(struct bytes *bytes);
typedef struct bytes Bytes;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bytes, bytes_free)

// What comes next, valid until the next peek. `size` receives at least `wanted`, which is at most
// BYTES_PEEK_LIMIT, unless the input has ended or failed.
const uint8_t *bytes_peek(struct bytes *bytes, size_t wanted, size_t *size);
// Passes over some of what was peeked.
void bytes_skip(struct bytes *bytes, size_t count);

// Whether the file is gzipped.
bool bytes_are_packed(const struct bytes *bytes);
// Whether the input ended inside a gzip stream.
bool bytes_are_cut(const struct bytes *bytes);
// False if the input ended early: it was unreadable, damaged, or over the limit on size.
bool bytes_check(const struct bytes *bytes, GError **error);
