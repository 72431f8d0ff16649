#include "schema/writer.h"

#include "schema/batch.h"
#include "schema/holdback.h"
#include "schema/shape.h"
#include "schema/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define JOURNAL_SUFFIX "-journal"
#define NOTE_LIMIT_COUNT 200
#define COMMIT_PATIENCE_MS 100 // our own readers let go sooner than this
#define FINISH_PATIENCE_MS 60000

struct writer {
    sqlite3 *db;
    char *path;
    char *draft_path; // NULL once published
    bool force, is_in_memory;
    struct header sealed_header;
    struct batch *sealed;

    // writer_save touches none of the rest.
    struct header header;
    GStringChunk *header_text;
    struct batch *batch;
    struct holdback *holdback;
    uint32_t last_ids[TABLE_COUNT];
    int64_t row_counts[TABLE_COUNT];
    int64_t allowed_bytes;
    bool is_full;

    GHashTable *notes; // "process:text"
    void (*on_note)(const struct note *, void *);
    void *on_note_data;
    void (*on_row)(void *, enum table_id, const void *);
    void *on_row_data;
};

static void add_row(void *data, enum table_id table, const void *row)
{
    struct writer *writer = data;
    writer->row_counts[table]++;
    // Without these, what the file lacks would pass for calm.
    bool is_needed = table == TABLE_NOTE || table == TABLE_COVERAGE || table == TABLE_LOSS ||
                     table == TABLE_PROCESS;
    writer->is_full |= writer->allowed_bytes <= 0;
    if (writer->is_full && !is_needed) {
        batch_drop(writer->batch, table, row);
        return;
    }
    size_t before = batch_bytes(writer->batch);
    batch_add(writer->batch, table, row);
    writer->allowed_bytes -= (int64_t)(batch_bytes(writer->batch) - before);
}

static struct writer *writer_new(const char *path)
{
    struct writer *writer = g_new0(struct writer, 1);
    writer->path = g_strdup(path);
    writer->header_text = g_string_chunk_new(256);
    writer->batch = batch_new();
    writer->sealed = batch_new();
    writer->holdback = holdback_new(add_row, writer);
    writer->allowed_bytes = INT64_MAX;
    writer->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return writer;
}

static void disconnect(struct writer *writer)
{
    batch_disconnect(writer->sealed);
    g_clear_pointer(&writer->db, sqlite3_close_v2);
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    disconnect(writer);
    temporary_remove(writer->draft_path);
    holdback_free(writer->holdback);
    batch_free(writer->batch);
    batch_free(writer->sealed);
    g_hash_table_unref(writer->notes);
    g_string_chunk_free(writer->header_text);
    g_free(writer->draft_path);
    g_free(writer->path);
    g_free(writer);
}

static bool name_the_file(const struct writer *writer, GError **error)
{
    g_prefix_error(error, "cannot write %s: ", writer->path);
    if (error && g_error_matches(*error, STALL_ERROR, STALL_ERROR_DAMAGED))
        stall_suffix_error(error, "; something else has changed it");
    return false;
}

// A rollback journal keeps a recording in one file. A draft needs neither it nor syncs, since
// nobody will look for it after a crash.
static bool configure(struct writer *writer, GError **error)
{
    if (!writer->db ||
        !db_exec(writer->db, error,
                 "PRAGMA journal_mode=%s; PRAGMA synchronous=%s; PRAGMA temp_store=MEMORY;"
                 "PRAGMA ignore_check_constraints=ON",
                 writer->draft_path ? "MEMORY" : "DELETE", writer->draft_path ? "OFF" : "FULL"))
        return false;
    sqlite3_busy_timeout(writer->db, COMMIT_PATIENCE_MS);
    return true;
}

static bool fail_exists(GError **error)
{
    return stall_fail(error, STALL_ERROR_RECORDING,
                      "it exists; choose another name, or give --force to replace it");
}

static bool fail_errno(GError **error)
{
    int cause = errno;
    return stall_fail(error, STALL_ERROR_RECORDING, "%s", stall_file_trouble(cause));
}

static void give_to_sudo_user(int fd)
{
    const char *user = g_getenv("SUDO_UID"), *group = g_getenv("SUDO_GID");
    guint64 uid, gid;
    if (geteuid() == 0 && user && group &&
        g_ascii_string_to_unsigned(user, 10, 0, UINT32_MAX - 1, &uid, NULL) &&
        g_ascii_string_to_unsigned(group, 10, 0, UINT32_MAX - 1, &gid, NULL)) {
        // Where the file system has no owners, the file is still worth having.
        G_GNUC_UNUSED int rc = fchown(fd, (uid_t)uid, (gid_t)gid);
    }
}

static bool create_draft(struct writer *writer, GError **error)
{
    struct stat status;
    if (lstat(writer->path, &status) == 0) {
        if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
            return stall_fail(error, STALL_ERROR_RECORDING,
                              "it is a folder or a device; name an ordinary file");
        if (!writer->force)
            return fail_exists(error);
    } else if (errno != ENOENT || !*writer->path || g_str_has_suffix(writer->path, "/")) {
        return fail_errno(error);
    }

    g_autofree char *name = g_path_get_basename(writer->path);
    if (strlen(name) + strlen(JOURNAL_SUFFIX) > NAME_MAX)
        return stall_fail(error, STALL_ERROR_RECORDING, "%s", stall_file_trouble(ENAMETOOLONG));
    int fd = temporary_create(writer->path, 0600, &writer->draft_path);
    if (fd < 0)
        return fail_errno(error);
    give_to_sudo_user(fd);
    close(fd);
    writer->db = db_connect(writer->draft_path, error);
    return configure(writer, error) && db_create_schema(writer->db, error);
}

static void begin_header(struct writer *writer, const char *origin)
{
    writer->header = (struct header){.id = 1,
                                     .version = PACKAGE_VERSION,
                                     .origin = g_string_chunk_insert(writer->header_text, origin),
                                     .clock_ns = NONE,
                                     .wall_ns = NONE,
                                     .start_ns = NONE,
                                     .end_ns = NONE,
                                     .cost_ns = NONE};
}

struct writer *writer_create(const char *path, const char *origin, bool force, GError **error)
{
    g_autoptr(Writer) writer = writer_new(path);
    writer->force = force;
    begin_header(writer, origin);
    if (!create_draft(writer, error)) {
        name_the_file(writer, error);
        return NULL;
    }
    return g_steal_pointer(&writer);
}

struct writer *writer_create_in_memory(const char *origin, GError **error)
{
    g_autoptr(Writer) writer = writer_new("a recording in memory");
    writer->is_in_memory = true;
    begin_header(writer, origin);
    writer->db = db_connect(NULL, error);
    return configure(writer, error) && db_create_schema(writer->db, error)
               ? g_steal_pointer(&writer)
               : NULL;
}

static bool read_last_ids(struct writer *writer, GError **error)
{
    for (int id = TABLE_RECORDING; id < TABLE_COUNT; id++) {
        int64_t last = 0;
        g_autofree char *columns = NULL;
        if (!shape_select_list(writer->db, &tables[id], &columns, error))
            return false;
        if (columns && tables[id].has_id &&
            !db_integer(writer->db, &last, error, "SELECT max(id) FROM %s", tables[id].name))
            return false;
        writer->last_ids[id] = (uint32_t)MAX(last, 0);
    }
    return true;
}

struct writer *writer_append(const char *path, GError **error)
{
    g_autoptr(Writer) writer = writer_new(path);
    writer->db = db_open(path, false, error);
    if (!writer->db || !db_read_header(writer->db, &writer->header, writer->header_text, error) ||
        !read_last_ids(writer, error) || !configure(writer, error)) {
        name_the_file(writer, error);
        return NULL;
    }
    return g_steal_pointer(&writer);
}

const char *writer_path(const struct writer *writer)
{
    return writer->draft_path ? writer->draft_path : writer->path;
}

bool writer_is_published(const struct writer *writer)
{
    return !writer->draft_path;
}

size_t writer_seal(struct writer *writer)
{
    writer->sealed_header = writer->header;
    batch_take(writer->sealed, writer->batch);
    return batch_bytes(writer->sealed);
}

static bool commit_sealed(struct writer *writer, GError **error)
{
    g_return_val_if_fail(writer->db, false);
    return batch_commit(writer->sealed, writer->db, &writer->sealed_header, error);
}

bool writer_commit(struct writer *writer, GError **error)
{
    writer_seal(writer);
    return commit_sealed(writer, error) || name_the_file(writer, error);
}

static bool sync_path(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    int cause = fsync(fd) == 0 ? 0 : errno;
    close(fd);
    errno = cause;
    return cause == 0 || cause == EINVAL; // a filesystem that has no syncs
}

// Like SQLite, it does without where a folder cannot be opened or synced.
static void sync_folder(const struct writer *writer)
{
    g_autofree char *folder = g_path_get_dirname(writer->path);
    sync_path(folder);
}

// The order holds through a loss of power: no name leads to data that is not on the disk yet.
static bool rename_draft(struct writer *writer, GError **error)
{
    const char *to = writer->path;
    if (!sync_path(writer->draft_path))
        return fail_errno(error);
    if (!writer->force && access(to, F_OK) == 0)
        return fail_exists(error);
    // A journal left by an earlier file of this name would be played into this one.
    g_autofree char *journal = g_strconcat(to, JOURNAL_SUFFIX, NULL);
    if (unlink(journal) == 0)
        sync_folder(writer);

    if (!temporary_rename(&writer->draft_path, to, writer->force))
        return errno == EEXIST ? fail_exists(error) : fail_errno(error);
    return true;
}

static bool publish(struct writer *writer, GError **error)
{
    // SQLite names the journal after the path that it opened, so it has to open the new one.
    disconnect(writer);
    if (rename_draft(writer, error))
        writer->db = db_connect(writer->path, error);
    return configure(writer, error);
}

bool writer_save(struct writer *writer, GError **error)
{
    bool is_draft = writer->draft_path;
    if (!commit_sealed(writer, error) || (is_draft && !publish(writer, error)))
        return name_the_file(writer, error);
    // A commit holds once its journal is gone for good, which the next commit would see to.
    if (is_draft || (writer->sealed_header.complete && !writer->is_in_memory))
        sync_folder(writer);
    return true;
}

bool writer_publish(struct writer *writer, GError **error)
{
    writer_seal(writer);
    return writer_save(writer, error);
}

bool writer_finish(struct writer *writer, GError **error)
{
    sqlite3_busy_timeout(writer->db, FINISH_PATIENCE_MS);
    return writer_publish(writer, error);
}

bool writer_measure(struct writer *writer, struct writer_space *space, GError **error)
{
    int64_t page_bytes, pages, free_pages;
    if (!db_integer(writer->db, &page_bytes, error, "PRAGMA page_size") ||
        !db_integer(writer->db, &pages, error, "PRAGMA page_count") ||
        !db_integer(writer->db, &free_pages, error, "PRAGMA freelist_count"))
        return name_the_file(writer, error);
    *space =
        (struct writer_space){pages * page_bytes, (pages - free_pages) * page_bytes, NONE, NONE};
    struct statvfs disk;
    if (!writer->is_in_memory && statvfs(writer_path(writer), &disk) == 0 && disk.f_blocks > 0) {
        space->disk_bytes = (int64_t)(disk.f_blocks * disk.f_frsize);
        space->free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    }
    return true;
}

sqlite3 *writer_db(struct writer *writer)
{
    return writer->db;
}

struct header *writer_header(struct writer *writer)
{
    return &writer->header;
}

uint32_t writer_new_id(struct writer *writer, enum table_id table)
{
    return ++writer->last_ids[table];
}

void writer_put(struct writer *writer, enum table_id table, const void *row)
{
    if (writer->on_row)
        writer->on_row(writer->on_row_data, table, row);
    holdback_put(writer->holdback, table, row);
}

struct holdback *writer_holdback(struct writer *writer)
{
    return writer->holdback;
}

bool writer_allow(struct writer *writer, int64_t bytes)
{
    writer->allowed_bytes = bytes;
    return !writer->is_full;
}

int64_t writer_row_count(const struct writer *writer, enum table_id table)
{
    return writer->row_counts[table];
}

size_t writer_pending_bytes(const struct writer *writer)
{
    return batch_bytes(writer->batch);
}

static void put_note(struct writer *writer, struct note note)
{
    static const struct note too_many = {
        NONE, 0, NOTE_WARNING, "There were more notes than can be kept.", "notes.too-many"};
    if (g_hash_table_size(writer->notes) > NOTE_LIMIT_COUNT ||
        !g_hash_table_add(writer->notes, g_strdup_printf("%u:%s", note.process_id, note.text)))
        return;
    if (g_hash_table_size(writer->notes) > NOTE_LIMIT_COUNT)
        note = too_many;
    writer_put(writer, TABLE_NOTE, &note);
    if (writer->on_note)
        writer->on_note(&note, writer->on_note_data);
}

void writer_add_note_list(struct writer *writer, const struct note_type *type, uint32_t process_id,
                          int64_t time_ns, const char *subject, const struct note_figure *figures)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
    struct note note = note_make(type, subject, figures, strings);
    note.process_id = process_id;
    note.time_ns = time_ns;
    if (type->is_event)
        writer_put(writer, TABLE_NOTE, &note);
    else
        put_note(writer, note);
}

void writer_on_note(struct writer *writer, void (*callback)(const struct note *, void *),
                    void *data)
{
    writer->on_note = callback;
    writer->on_note_data = data;
}

void writer_on_row(struct writer *writer,
                   void (*callback)(void *data, enum table_id table, const void *row), void *data)
{
    writer->on_row = callback;
    writer->on_row_data = data;
}

uint32_t writer_event(struct writer *writer, enum event_kind kind, const char *name,
                      const char *unit)
{
    struct event event = {writer_new_id(writer, TABLE_EVENT), kind, name, unit};
    writer_put(writer, TABLE_EVENT, &event);
    return event.id;
}

void writer_cover(struct writer *writer, struct coverage *range, int64_t start_ns)
{
    if (range->id)
        return;
    range->id = writer_new_id(writer, TABLE_COVERAGE);
    range->start_ns = start_ns;
    range->end_ns = NONE;
    if (range->period_ns == 0)
        range->period_ns = NONE;
    if (range->threshold_ns == 0)
        range->threshold_ns = NONE;
    writer_put(writer, TABLE_COVERAGE, range);
}

void writer_uncover(struct writer *writer, struct coverage *range, int64_t end_ns)
{
    if (!range->id)
        return;
    range->end_ns = end_ns;
    writer_put(writer, TABLE_COVERAGE, range);
    range->id = 0;
}
