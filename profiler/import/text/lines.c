#include "profiler/import/text/lines.h"

#define PEEK_LINES 1000
#define PEEK_BYTES (1 << 20)
#define LIMIT_BYTES ((size_t)LINE_LIMIT_MIB << 20)

struct lines {
    GIOChannel channel; // which splits them; it comes first, and owns the struct
    struct bytes *bytes;
    GRegex *noise;
    size_t unsplit_bytes; // given to the channel, and not yet back as a line
    bool after_cr;
    int64_t count;
    bool too_long;
    bool marked_utf16;
    size_t read_bytes, ascii_bytes, nul_bytes;

    GString *text, *part;
    struct line line;
    GPtrArray *ahead; // struct line, each in one block with its text
    size_t passed, ahead_bytes;
};

// Leaves out NULs, such as the hole at the start of a log that was rotated by truncating it.
static GIOStatus fill_channel(GIOChannel *channel, char *buffer, gsize room, gsize *filled,
                              G_GNUC_UNUSED GError **error)
{
    struct lines *lines = (struct lines *)channel;
    lines->too_long |= lines->unsplit_bytes > LIMIT_BYTES + strlen("\r");
    size_t count = 0;
    for (size_t size = !lines->too_long; size && !count; bytes_skip(lines->bytes, size)) {
        const uint8_t *data = bytes_peek(lines->bytes, 1, &size);
        size = MIN(size, room);
        for (size_t i = 0; i < size; i++) {
            if (data[i])
                buffer[count++] = (char)data[i];
            lines->nul_bytes += !data[i];
            lines->ascii_bytes += data[i] && data[i] < 0x80;
        }
        lines->marked_utf16 |= size && !lines->read_bytes && data[0] >= 0xfe;
        lines->read_bytes += size;
    }
    *filled = count;
    lines->unsplit_bytes += count;
    return count ? G_IO_STATUS_NORMAL : G_IO_STATUS_EOF;
}

static void free_channel(GIOChannel *channel)
{
    struct lines *lines = (struct lines *)channel;
    g_regex_unref(lines->noise);
    g_string_free(lines->text, true);
    g_string_free(lines->part, true);
    g_ptr_array_unref(lines->ahead);
    g_free(lines);
}

struct lines *lines_new(struct bytes *bytes)
{
    static const char noise[] = "^(\ufeff|\xff\xfe|\xfe\xff)" // a byte order mark
                                "|\033[[(][ -?]*.?";          // a colour code
    static GIOFuncs functions = {.io_read = fill_channel, .io_free = free_channel};
    struct lines *lines = g_new(struct lines, 1);
    *lines = (struct lines){.bytes = bytes,
                            .noise = g_regex_new(noise, G_REGEX_RAW, 0, NULL),
                            .text = g_string_new(NULL),
                            .part = g_string_new(NULL),
                            .ahead = g_ptr_array_new_with_free_func(g_free)};
    g_io_channel_init(&lines->channel);
    lines->channel.funcs = &functions;
    lines->channel.is_readable = true;
    g_io_channel_set_encoding(&lines->channel, NULL, NULL);
    return lines;
}

void lines_free(struct lines *lines)
{
    if (lines)
        g_io_channel_unref(&lines->channel);
}

static bool read_raw(struct lines *lines, GString *text, bool *ended)
{
    gsize length;
    bool is_extra; // a terminal turns CRLF into CR CR LF
    do {
        if (lines->too_long || g_io_channel_read_line_string(&lines->channel, text, &length,
                                                             NULL) != G_IO_STATUS_NORMAL)
            return false;
        lines->unsplit_bytes -= text->len;
        is_extra = lines->after_cr && g_str_equal(text->str, "\r\n");
        lines->after_cr = text->str[text->len - 1] == '\r';
    } while (is_extra);
    *ended = length < text->len;
    g_string_truncate(text, length);
    lines->count++;
    lines->too_long = length > LIMIT_BYTES;
    return !lines->too_long;
}

// Takes out what an editor, a terminal or a web page adds.
static void clean(const struct lines *lines, GString *text)
{
    if (!strpbrk(text->str, "\033\xc2\xef\xff"))
        return;
    g_autofree char *plain = g_regex_replace_literal(lines->noise, text->str, -1, 0, "", 0, NULL);
    g_string_replace(g_string_assign(text, plain), "\u00a0", " ", 0);
}

static bool read_part(struct lines *lines, GString *text, struct line *line)
{
    if (!read_raw(lines, text, &line->ended))
        return false;
    clean(lines, text);
    bool may_be_json = text->str[0] == '{';
    prefix_read(text, &line->prefix);
    if (may_be_json)
        clean(lines, text);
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

bool lines_lost_letters(const struct lines *lines)
{
    // An ASCII letter is a byte of its own and a NUL, and the mark is two bytes more.
    return lines->marked_utf16 &&
           lines->read_bytes > 2 * MIN(lines->ascii_bytes, lines->nul_bytes) + 3;
}

bool lines_check(const struct lines *lines, GError **error)
{
    return !lines->too_long ||
           stall_fail(error, STALL_ERROR_INPUT,
                      "line %" G_GINT64_FORMAT " is over the limit of %d MiB; remove it",
                      lines->count, LINE_LIMIT_MIB);
}
