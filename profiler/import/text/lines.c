#include "profiler/import/text/lines.h"

#include "profiler/import/text/scan.h"

#define PEEK_LINES 1000
#define PEEK_BYTES (1 << 20)
#define LIMIT_BYTES ((size_t)LINE_LIMIT_MIB << 20)

enum encoding { ENCODING_BYTES, ENCODING_UTF16_LE, ENCODING_UTF16_BE };

struct lines {
    struct bytes *bytes;
    enum encoding encoding;
    GString *decoded; // the present piece of the input, in UTF-8
    size_t used;      // of `decoded`
    bool after_cr;
    int64_t count;
    bool too_long;

    GString *text, *part;
    struct line line;
    GPtrArray *ahead; // struct line, each in one block with its text
    size_t passed, ahead_bytes;
};

struct lines *lines_new(struct bytes *bytes)
{
    struct lines *lines = g_new(struct lines, 1);
    *lines = (struct lines){.bytes = bytes,
                            .decoded = g_string_new(NULL),
                            .text = g_string_new(NULL),
                            .part = g_string_new(NULL),
                            .ahead = g_ptr_array_new_with_free_func(g_free)};
    size_t size;
    const uint8_t *start = bytes_peek(bytes, 4, &size);
    if (size >= 4 && (memcmp(start, "\xff\xfe", 2) == 0 || (start[0] && !start[1] && !start[3])))
        lines->encoding = ENCODING_UTF16_LE;
    if (size >= 4 && (memcmp(start, "\xfe\xff", 2) == 0 || (start[1] && !start[0] && !start[2])))
        lines->encoding = ENCODING_UTF16_BE;
    return lines;
}

void lines_free(struct lines *lines)
{
    if (!lines)
        return;
    g_string_free(lines->decoded, true);
    g_string_free(lines->text, true);
    g_string_free(lines->part, true);
    g_ptr_array_unref(lines->ahead);
    g_free(lines);
}

// Not iconv, which a static binary cannot load. Returns how many bytes it used.
static size_t decode_utf16(struct lines *lines, const uint8_t *data, size_t size)
{
    int high = lines->encoding == ENCODING_UTF16_LE;
    size_t at = 0;
    for (; at + 2 <= size; at += 2) {
        gunichar c = data[at + high] << 8 | data[at + !high];
        if (c >> 10 == 0x36 && at + 4 > size && at > 0)
            break; // the other half of the pair is still to come
        if (c >> 10 == 0x36 && at + 4 <= size && data[at + 2 + high] >> 2 == 0x37) {
            at += 2;
            c = 0x10000 + ((c & 0x3ff) << 10) + ((data[at + high] & 3) << 8 | data[at + !high]);
        }
        if (c)
            g_string_append_unichar(lines->decoded, g_unichar_validate(c) ? c : 0xfffd);
    }
    return at ? at : size;
}

// Rotation by copying and truncating leaves a hole of NULs at the start of a log.
static void copy_without_nuls(GString *to, const uint8_t *data, size_t size)
{
    if (!memchr(data, 0, size)) {
        g_string_append_len(to, (const char *)data, (gssize)size);
        return;
    }
    for (size_t i = 0; i < size; i++)
        if (data[i])
            g_string_append_c(to, (char)data[i]);
}

static bool decode_more(struct lines *lines)
{
    size_t size;
    const uint8_t *data = bytes_peek(lines->bytes, 4, &size);
    g_string_truncate(lines->decoded, 0);
    lines->used = 0;
    if (lines->encoding == ENCODING_BYTES)
        copy_without_nuls(lines->decoded, data, size);
    else
        size = decode_utf16(lines, data, size);
    bytes_skip(lines->bytes, size);
    return size > 0;
}

// Reads up to LF, CRLF or CR.
static bool read_raw(struct lines *lines, GString *text, bool *ended)
{
    g_string_truncate(text, 0);
    *ended = false;
    while (!*ended && !lines->too_long) {
        if (lines->used == lines->decoded->len && !decode_more(lines))
            break;
        const char *start = lines->decoded->str + lines->used;
        if (*start && lines->after_cr) {
            // A terminal turns CRLF into CR CR LF.
            lines->used += *start == '\n' || (start[0] == '\r' && start[1] == '\n');
            lines->after_cr = start[0] == '\r' && start[1] == '\n';
            continue;
        }
        size_t length = strcspn(start, "\r\n");
        g_string_append_len(text, start, (gssize)length);
        *ended = start[length] != 0;
        lines->after_cr |= start[length] == '\r';
        lines->used += length + *ended;
        lines->too_long = text->len > LIMIT_BYTES;
    }
    if (!*ended && text->len == 0)
        return false;
    lines->count++;
    return !lines->too_long;
}

// Takes out what a terminal or a web page adds: colour codes and no-break spaces.
static void clean(GString *text)
{
    char *to = strpbrk(text->str, "\033\xc2");
    if (!to)
        return;
    for (const char *from = to; *from;) {
        if (scan_text(&from, "\u00a0")) {
            *to++ = ' ';
            continue;
        }
        if (from[0] != '\033' || (from[1] != '[' && from[1] != '(')) {
            *to++ = *from++;
            continue;
        }
        from += 2;
        while (*from >= ' ' && *from < '@')
            from++;
        from += *from != 0;
    }
    g_string_truncate(text, to - text->str);
}

static bool read_part(struct lines *lines, GString *text, struct line *line)
{
    if (!read_raw(lines, text, &line->ended))
        return false;
    if (text->str[0] == '\xef' && g_str_has_prefix(text->str, "\ufeff"))
        g_string_erase(text, 0, 3);
    clean(text);
    bool may_be_json = text->str[0] == '{';
    prefix_read(text, &line->prefix);
    if (may_be_json)
        clean(text);
    return true;
}

static const struct line *read_line(struct lines *lines)
{
    struct line *line = &lines->line;
    if (!read_part(lines, lines->text, line))
        return NULL;
    line->number = lines->count;
    for (struct line part = *line; part.prefix.continues && read_part(lines, lines->part, &part);) {
        g_string_append(lines->text, lines->part->str + part.prefix.length);
        line->ended = part.ended;
        lines->too_long = lines->text->len > LIMIT_BYTES;
    }
    line->text = lines->text->str + line->prefix.length;
    line->whole = lines->text->str + line->prefix.certain;
    return lines->too_long ? NULL : line;
}

const struct line *lines_next(struct lines *lines)
{
    if (lines->passed < lines->ahead->len)
        return lines->ahead->pdata[lines->passed++];
    if (lines->passed) {
        g_ptr_array_set_size(lines->ahead, 0);
        lines->passed = lines->ahead_bytes = 0;
    }
    return read_line(lines);
}

const struct line *lines_peek(struct lines *lines, size_t index)
{
    if (lines->passed && lines->passed == lines->ahead->len) {
        g_ptr_array_set_size(lines->ahead, 0);
        lines->passed = lines->ahead_bytes = 0;
    }
    while (lines->passed + index >= lines->ahead->len) {
        bool room = lines->ahead->len < PEEK_LINES && lines->ahead_bytes < PEEK_BYTES;
        const struct line *line = room ? read_line(lines) : NULL;
        if (!line)
            return NULL;
        size_t size = strlen(line->whole) + 1;
        struct line *copy = g_malloc(sizeof *copy + size);
        *copy = *line;
        copy->whole = memcpy(copy + 1, line->whole, size);
        copy->text = copy->whole + (line->text - line->whole);
        g_ptr_array_add(lines->ahead, copy);
        lines->ahead_bytes += size;
    }
    return lines->ahead->pdata[lines->passed + index];
}

bool lines_check(const struct lines *lines, GError **error)
{
    return !lines->too_long ||
           stall_fail(error, STALL_ERROR_INPUT,
                      "line %" G_GINT64_FORMAT " is over the limit of %d MiB; remove it",
                      lines->count, LINE_LIMIT_MIB);
}
