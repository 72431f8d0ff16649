#include "profiler/import/perf/perf_line.h"

#include "profiler/import/text/scan.h"

#define HEX DIGITS "abcdef"

enum {
    WORD_LIMIT = 20,    // a comm has 15 characters
    PERIOD_WIDTH = 11,  // " %10lu"
    ADDRESS_WIDTH = 17, // " %16lx"
    TID_LIMIT = 1 << 22,
};

struct word {
    const char *start, *end;
    size_t width; // with the blanks before it
};

bool slice_is(struct slice slice, const char *text)
{
    return slice.length == strlen(text) &&
           (!slice.length || memcmp(slice.start, text, slice.length) == 0);
}

static struct word word_at(const char *at)
{
    const char *start = at + strspn(at, " \t"), *end = start + strcspn(start, " \t");
    return (struct word){start, end, end - at};
}

static bool consists_of(struct word word, const char *characters)
{
    return word.end > word.start && word.start + strspn(word.start, characters) == word.end;
}

static bool is_address(struct word word)
{
    return word.width >= ADDRESS_WIDTH && consists_of(word, HEX);
}

static bool is_event(struct word word)
{
    return word.end - word.start > 1 && word.end[-1] == ':';
}

static bool is_cpu(struct word word)
{
    return word.end - word.start > 2 && *word.start == '[' && word.end[-1] == ']' &&
           consists_of((struct word){word.start + 1, word.end - 1}, DIGITS "-");
}

static bool read_number(struct word word, int64_t *number)
{
    int64_t value;
    if (!scan_integer(&word.start, &value) || word.start != word.end)
        return false;
    *number = value;
    return true;
}

static bool read_time(struct word word, int64_t *time_ns)
{
    const char *at = word.start;
    int64_t value;
    if (!is_event(word) || at + strspn(at, DIGITS) == word.end - 1 || !scan_seconds(&at, &value) ||
        at != word.end - 1)
        return false;
    *time_ns = value;
    return true;
}

// A task that has exited is -1.
static bool scan_id(const char **at, int64_t *id)
{
    *id = -1;
    return scan_text(at, "-1") || (scan_integer(at, id) && *id <= TID_LIMIT);
}

static bool read_ids(struct word word, struct perf_header *header)
{
    int64_t pid = NONE, tid;
    if (!scan_id(&word.start, &tid))
        return false;
    if (scan_text(&word.start, "/")) {
        pid = tid;
        if (!scan_id(&word.start, &tid))
            return false;
    }
    if (word.start != word.end)
        return false;
    header->pid = pid;
    header->tid = tid;
    return true;
}

static bool ends_identity(struct word word)
{
    return is_cpu(word) || read_ids(word, &(struct perf_header){0});
}

// Reads the first `count` words backwards, since only the comm can be of any form.
static void read_identity(const struct word *words, size_t count, struct perf_header *header)
{
    if (count > 2 && words[count - 2].end - words[count - 2].start == 10 &&
        consists_of(words[count - 2], DIGITS "-") && consists_of(words[count - 1], DIGITS ":."))
        count -= 2; // the time of day
    if (count > 1 && consists_of(words[count - 1], "KUHGgMESp") && ends_identity(words[count - 2]))
        count--; // the flags of -F +misc
    if (count > 0 && is_cpu(words[count - 1]))
        count--;
    if (count > 0 && read_ids(words[count - 1], header))
        count--;
    if (count > 0)
        header->comm = (struct slice){words[0].start, words[count - 1].end - words[0].start};
}

static void read_after_time(const char *at, struct perf_header *header)
{
    struct word word = word_at(at);
    if ((!is_address(word) || is_event(word_at(word.end))) && read_number(word, &header->period))
        word = word_at(at = word.end);
    if (is_event(word)) {
        header->event = (struct slice){word.start, word.end - word.start - 1};
        at = word.end;
    }
    header->rest = at;
}

// Where the fields that name the thread end, in a line with no time.
static size_t find_end_of_identity(const struct word *words, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (is_event(words[i]) &&
            (ends_identity(words[i - 1]) || consists_of(words[i - 1], DIGITS)))
            return i;
    for (size_t i = 0; i < count; i++)
        if (is_address(words[i]) ||
            (is_event(words[i]) && (i + 1 == count || is_address(words[i + 1]))))
            return i;
    return count;
}

static bool read_without_time(const struct word *words, size_t count, struct perf_header *header)
{
    size_t end = find_end_of_identity(words, count);
    header->rest = end ? words[end - 1].end : words[0].end - words[0].width;
    if (end < count && is_event(words[end])) {
        header->event = (struct slice){words[end].start, words[end].end - words[end].start - 1};
        header->rest = words[end].end;
    }
    if (end > 0 && (words[end - 1].width >= PERIOD_WIDTH || !ends_identity(words[end - 1]) ||
                    (end > 1 && is_cpu(words[end - 2]))))
        end -= read_number(words[end - 1], &header->period);
    read_identity(words, end, header);
    return header->tid != NONE || header->period != NONE || header->event.length ||
           is_address(word_at(header->rest));
}

bool perf_header_parse(const char *text, struct perf_header *header)
{
    *header = (struct perf_header){.pid = NONE, .tid = NONE, .time_ns = NONE, .period = NONE};
    struct word words[WORD_LIMIT];
    size_t count = 0;
    for (struct word word = word_at(text); count < WORD_LIMIT && *word.start;
         word = word_at(word.end)) {
        if (read_time(word, &header->time_ns)) {
            read_identity(words, count, header);
            read_after_time(word.end, header);
            return true;
        }
        words[count++] = word;
    }
    return count > 0 && read_without_time(words, count, header);
}

static struct slice without_offset(struct slice name)
{
    size_t length = name.length;
    while (length > 0 && g_ascii_isxdigit(name.start[length - 1]))
        length--;
    if (length > 3 && length < name.length && memcmp(name.start + length - 3, "+0x", 3) == 0)
        name.length = length - 3;
    return name;
}

// The module with its parentheses, or an empty word. It is the last group that holds a path or a
// name in brackets, since fields such as `insn` and `iregs` may follow; else the group that ends
// the text. A function's own list of parameters has no space before it.
static struct word find_module(const char *start, const char *end)
{
    struct word last = {0};
    const char *close = NULL;
    size_t depth = 0;
    for (const char *at = end; at-- > start;) {
        if (*at == ')' && depth++ == 0)
            close = at + 1;
        if (*at != '(' || depth == 0 || --depth > 0 || (at > start && at[-1] != ' '))
            continue;
        if ((at[1] == '/' || at[1] == '[') && (close == end || *close == ' '))
            return (struct word){at, close};
        if (close == end)
            last = (struct word){at, close};
    }
    return last;
}

// `address` is the first word. With `among_fields`, it may be that of some other field.
static bool read_frame(struct word address, bool among_fields, struct perf_frame *frame)
{
    if (!consists_of(address, HEX))
        return false;
    const char *end = address.end + strlen(address.end);
    while (end > address.end && g_ascii_isspace(end[-1]))
        end--;
    *frame = (struct perf_frame){0};
    struct word module = find_module(address.end, end);
    if (module.start) {
        frame->module =
            without_offset((struct slice){module.start + 1, module.end - module.start - 2});
        end = module.start - 1;
    }
    // `addr`, `data_src` and `weight` stand before the code's address.
    for (struct word word = word_at(address.end); among_fields && word.start < end;
         word = word_at(word.end))
        address = is_address(word) ? word : address;
    if (address.end - address.start > ADDRESS_WIDTH - 1)
        return false;
    frame->address = g_ascii_strtoull(address.start, NULL, 16);
    const char *start = address.end + strspn(address.end, " \t");
    frame->symbol = without_offset((struct slice){start, MAX(start, end) - start});
    return true;
}

bool perf_frame_parse(const char *text, struct perf_frame *frame)
{
    return read_frame(word_at(text), false, frame);
}

bool perf_header_frame(const struct perf_header *header, struct perf_frame *frame)
{
    return read_frame(word_at(header->rest), true, frame);
}

// "api:4121 [120]", where the name may hold anything. Returns the text after it, or NULL.
static const char *read_brief_task(const char *start, const char *end, struct slice *comm,
                                   int64_t *tid)
{
    for (const char *colon = start; (colon = memchr(colon, ':', end - colon)); colon++) {
        const char *at = colon + 1;
        if (scan_id(&at, tid) && scan_text(&at, " [") && scan_id(&at, &(int64_t){0}) &&
            scan_text(&at, "]")) {
            *comm = (struct slice){start, colon - start};
            return at;
        }
    }
    return NULL;
}

// "comm=api pid=4121", with the prefix of `pid_key` before each key.
static const char *read_keyed_task(const char *at, const char *pid_key, struct slice *comm,
                                   int64_t *tid)
{
    if (!scan_past(&at, "comm="))
        return NULL;
    const char *start = at;
    if (!scan_past(&at, pid_key))
        return NULL;
    *comm = (struct slice){start, at - strlen(pid_key) - start};
    return scan_id(&at, tid) ? at : NULL;
}

bool perf_switch_parse(const char *text, struct perf_switch *change)
{
    const char *next = text;
    scan_blanks(&text);
    if (!scan_past(&next, " ==> ") || next < text)
        return false;
    struct slice comm;
    const char *state = read_keyed_task(text, " prev_pid=", &comm, &change->previous_tid);
    bool keyed = state != NULL;
    state = keyed ? state : read_brief_task(text, next, &comm, &change->previous_tid);
    if (!state || !scan_past(&state, keyed ? "prev_state=" : " "))
        return false;
    change->previous_state = *state == 'R' ? STATE_PREEMPTED : STATE_ASLEEP;
    return keyed
               ? read_keyed_task(next, " next_pid=", &change->next_comm, &change->next_tid)
               : read_brief_task(next, next + strlen(next), &change->next_comm, &change->next_tid);
}

bool perf_wakeup_parse(const char *text, struct perf_switch *change)
{
    scan_blanks(&text);
    change->previous_tid = NONE;
    return read_keyed_task(text, " pid=", &change->next_comm, &change->next_tid) ||
           read_brief_task(text, text + strlen(text), &change->next_comm, &change->next_tid);
}
