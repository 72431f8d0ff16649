#include "profiler/host/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const char magic[] = "stallscope capture 1\n";

// The question follows, with its NUL, and then the answer.
struct entry {
    uint32_t question_bytes;
    int32_t answer_bytes; // or else minus an errno
};

struct capture_writer {
    struct host host; // first
    struct host *source;
    FILE *file;
    char *path;
};

static GString *ask_source(struct host *host, const char *question)
{
    struct host *source = ((struct capture_writer *)host)->source;
    return source->answer(source, question);
}

static void write_entry(struct host *host, const char *question, const GString *answer)
{
    FILE *file = ((struct capture_writer *)host)->file;
    struct entry entry = {strlen(question) + 1, answer ? (int32_t)answer->len : -MAX(errno, 1)};
    fwrite(&entry, sizeof entry, 1, file);
    fwrite(question, 1, entry.question_bytes, file);
    if (answer)
        fwrite(answer->str, 1, answer->len, file);
}

struct capture_writer *capture_writer_new(const char *path, struct host *source, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_FAILED, "cannot create the capture %s: %s",
                    path,
                    errno == EEXIST ? "it exists; remove it, or give another name"
                                    : stall_file_trouble(errno));
        return NULL;
    }
    fputs(magic, file);
    struct capture_writer writer = {
        {source ? ask_source : NULL, write_entry}, source, file, g_strdup(path)};
    return g_memdup2(&writer, sizeof writer);
}

struct host *capture_writer_host(struct capture_writer *writer)
{
    return &writer->host;
}

bool capture_writer_flush(struct capture_writer *writer, GError **error)
{
    errno = EIO;
    return (fflush(writer->file) == 0 && !ferror(writer->file)) ||
           stall_fail(error, STALL_ERROR_FAILED, "cannot write the capture %s: %s", writer->path,
                      stall_file_trouble(errno));
}

void capture_writer_free(struct capture_writer *writer)
{
    if (!writer)
        return;
    fclose(writer->file);
    g_free(writer->path);
    g_free(writer);
}

// The strings lie in the mapped file.
struct answer {
    const char *question, *bytes;
    int32_t size;
};

struct capture_reader {
    struct host host; // first
    GMappedFile *file;
    const char *at, *end;
    GHashTable *waiting; // a GQueue of struct answer, by question
    GHashTable *latest;  // struct answer, by question
    int64_t drift_ns;
    char *step, *divergence;
};

static void diverge(struct capture_reader *reader, const char *question)
{
    if (!reader->divergence)
        reader->divergence = g_strdup(question);
}

static GString *give(const struct answer *answer)
{
    if (answer && answer->size >= 0)
        return g_string_new_len(answer->bytes, answer->size);
    errno = answer ? (int)-(int64_t)answer->size : ENOENT;
    return NULL;
}

static GString *answer_again(struct host *host, const char *question)
{
    struct capture_reader *reader = (struct capture_reader *)host;
    bool is_clock = g_str_has_prefix(question, "clock ");
    GQueue *queue = g_hash_table_lookup(reader->waiting, question);
    g_autofree struct answer *next = queue ? g_queue_pop_head(queue) : NULL;
    if (next && (is_clock || g_str_has_prefix(question, "read ")))
        g_hash_table_insert(reader->latest, (char *)next->question, g_memdup2(next, sizeof *next));
    if (next)
        return give(next);

    diverge(reader, question);
    GString *text = give(g_hash_table_lookup(reader->latest, question));
    if (text && is_clock) // it goes on, so that a wait for a deadline ends
        g_string_printf(text, "%" PRIu64,
                        g_ascii_strtoull(text->str, NULL, 10) + (reader->drift_ns += 1000));
    return text;
}

static void queue_free(void *queue)
{
    g_queue_free_full(queue, g_free);
}

struct capture_reader *capture_reader_new(const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, &cause);
    size_t size = file ? g_mapped_file_get_length(file) : 0;
    const char *start = file ? g_mapped_file_get_contents(file) : NULL;
    if (!start || size < strlen(magic) || memcmp(start, magic, strlen(magic)) != 0) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT, "cannot replay %s: %s", path,
                    cause ? cause->message : "it is no capture; make one with record --capture");
        return NULL;
    }
    struct capture_reader reader = {
        {answer_again},
        g_steal_pointer(&file),
        start + strlen(magic),
        start + size,
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, queue_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free)};
    return g_memdup2(&reader, sizeof reader);
}

void capture_reader_free(struct capture_reader *reader)
{
    if (!reader)
        return;
    g_hash_table_unref(reader->waiting);
    g_hash_table_unref(reader->latest);
    g_mapped_file_unref(reader->file);
    g_free(reader->step);
    g_free(reader->divergence);
    g_free(reader);
}

struct host *capture_reader_host(struct capture_reader *reader)
{
    return &reader->host;
}

// Returns where the next entry begins, or NULL unless a whole one is at `at`.
static const char *read_entry(const char *at, const char *end, struct answer *answer)
{
    struct entry entry;
    if ((size_t)(end - at) < sizeof entry)
        return NULL;
    memcpy(&entry, at, sizeof entry);
    at += sizeof entry;
    int64_t size = (int64_t)entry.question_bytes + MAX(entry.answer_bytes, 0);
    if (size > end - at || entry.question_bytes == 0 || at[entry.question_bytes - 1])
        return NULL;
    *answer = (struct answer){at, at + entry.question_bytes, entry.answer_bytes};
    return at + size;
}

static gboolean drop_unasked(void *question, void *queue, void *reader)
{
    if (!g_queue_is_empty(queue))
        diverge(reader, question);
    return true;
}

const char *capture_reader_step(struct capture_reader *reader)
{
    g_hash_table_foreach_remove(reader->waiting, drop_unasked, reader);
    reader->drift_ns = 0;
    struct answer answer;
    const char *at = read_entry(reader->at, reader->end, &answer);
    if (!at || answer.size < 0 || !g_str_equal(answer.question, CAPTURE_STEP))
        return NULL;
    g_free(reader->step);
    reader->step = g_strndup(answer.bytes, answer.size);

    // A step is whole once the next has begun. The last of all frees the profiler.
    for (const char *next; (next = read_entry(at, reader->end, &answer)); at = next) {
        if (g_str_equal(answer.question, CAPTURE_STEP)) {
            reader->at = at;
            return reader->step;
        }
        GQueue *queue = g_hash_table_lookup(reader->waiting, answer.question);
        if (!queue)
            g_hash_table_insert(reader->waiting, (char *)answer.question, queue = g_queue_new());
        g_queue_push_tail(queue, g_memdup2(&answer, sizeof answer));
    }
    g_hash_table_remove_all(reader->waiting);
    return NULL;
}

const char *capture_reader_divergence(const struct capture_reader *reader)
{
    return reader->divergence;
}
