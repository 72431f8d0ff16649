// Writes a recording. Rows gather in memory and reach the file together at each commit. Once the
// file has its real name, what was committed survives a loss of power.
#pragma once

#include "schema/error.h"
#include "schema/note.h"

struct writer;

// Begins a recording of mode 0600 under a temporary name beside `path`, with `origin` in its header
// and no times. Fails if `path` exists and `force` is false. Until writer_publish nothing at `path`
// is touched, and writer_free removes the temporary file.
struct writer *writer_create(const char *path, const char *origin, bool force, GError **error);

// The same in memory, where it leaves nothing behind. Only reader_of_writer can read it.
struct writer *writer_create_in_memory(const char *origin, GError **error);

// Opens a recording to add rows to it. Ids carry on from those in the file. One of an earlier
// format is upgraded by the first commit, and until then is as it was.
struct writer *writer_append(const char *path, GError **error);

// Where the file is now: at its temporary name, until it is published.
const char *writer_path(const struct writer *writer);
bool writer_is_published(const struct writer *writer);

// Writes the waiting rows and the header in one transaction. If a reader holds the file, it fails
// with STALL_ERROR_BUSY and keeps the rows for the next commit.
bool writer_commit(struct writer *writer, GError **error);

// Commits, and gives the file its real name. Under sudo it goes to the user who called.
bool writer_publish(struct writer *writer, GError **error);

// The same, but it waits for readers. Set the header's `complete` first.
bool writer_finish(struct writer *writer, GError **error);

// writer_publish in two steps, so that another thread can wait for the disk. writer_seal sets the
// waiting rows and the header aside, and returns the memory that all rows set aside take.
// writer_save writes them. Meanwhile the first thread may put rows, take ids and change the header.
size_t writer_seal(struct writer *writer);
bool writer_save(struct writer *writer, GError **error);

struct writer_space {
    int64_t file_bytes, used_bytes; // the file's size, and that less the pages that are free in it
    int64_t disk_bytes, free_bytes; // its filesystem's size, and what any user may still take;
                                    // both are NONE if it does not say
};

// For the thread that saves.
bool writer_measure(struct writer *writer, struct writer_space *space, GError **error);

// Drops what was not committed.
void writer_free(struct writer *writer);
typedef struct writer Writer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Writer, writer_free)

// The header, for the caller to change. Its strings are borrowed until writer_free.
struct header *writer_header(struct writer *writer);

// An id that `table` has never used.
uint32_t writer_new_id(struct writer *writer, enum table_id table);

// Copies `row`, the table's struct in rows.h, with its strings. It replaces a row with the same
// key. While commits lag and 64 MiB are waiting, rows that have a time are dropped and become a
// loss.
void writer_put(struct writer *writer, enum table_id table, const void *row);

// What its rows pass through: see holdback.h. Whoever holds a task there has to settle it.
struct holdback *writer_holdback(struct writer *writer);

// From now on, takes rows of only that much memory. After that the writer is full for good: detail
// becomes a loss, and only notes, coverage and processes are kept. Returns false if it is full.
bool writer_allow(struct writer *writer, int64_t bytes);

// How many rows of `table` have been put.
int64_t writer_row_count(const struct writer *writer, enum table_id table);

// Memory taken by the waiting rows. An importer commits whenever this reaches a few megabytes.
size_t writer_pending_bytes(const struct writer *writer);

// Adds a note of `type`, unless the process has it already. `process_id` may be 0, `time_ns` NONE
// and `subject` NULL. Its figures follow, each a NOTE_NUMBER or a NOTE_TEXT. Notes past the first
// 200 are dropped, with a warning that says so.
#define writer_add_note(writer, type, process_id, time_ns, subject, ...)                           \
    writer_add_note_list(writer, type, process_id, time_ns, subject,                               \
                         (const struct note_figure[]){__VA_ARGS__ __VA_OPT__(, ){0}})
void writer_add_note_list(struct writer *writer, const struct note_type *type, uint32_t process_id,
                          int64_t time_ns, const char *subject, const struct note_figure *figures);

// Has `callback` called with each new note, for a command to show.
void writer_on_note(struct writer *writer, void (*callback)(const struct note *, void *),
                    void *data);

// Has `callback` called with each row that is put, whether or not it is kept.
void writer_on_row(struct writer *writer,
                   void (*callback)(void *data, enum table_id table, const void *row), void *data);

// Adds an event and returns its id.
uint32_t writer_event(struct writer *writer, enum event_kind kind, const char *name,
                      const char *unit);

// Opens a range of coverage at `start_ns`. The caller has filled in the process, source and
// evidence (and the period and threshold, if not 0), and keeps `range` to close it. Both do nothing
// if it already is so.
void writer_cover(struct writer *writer, struct coverage *range, int64_t start_ns);
void writer_uncover(struct writer *writer, struct coverage *range, int64_t end_ns);
