#include "profiler/import/jvm/jvm_spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MEMORY_BYTES (8 << 20)
#define FIXED_BYTES offsetof(struct jvm_record, line.name)

struct jvm_spool {
    struct job *job;
    FILE *file;         // the earlier records; NULL if there are none
    int64_t file_bytes; // it ends with a whole record
    int64_t position;   // in the file
    GByteArray *memory; // the rest
};

struct jvm_spool *jvm_spool_new(struct job *job)
{
    struct jvm_spool *spool = g_new(struct jvm_spool, 1);
    *spool = (struct jvm_spool){job, .memory = g_byte_array_new()};
    return spool;
}

void jvm_spool_free(struct jvm_spool *spool)
{
    if (spool->file)
        (void)fclose(spool->file);
    g_byte_array_unref(spool->memory);
    g_free(spool);
}

static bool fail(struct jvm_spool *spool)
{
    job_fail(spool->job, "cannot keep its records in %s: %s (TMPDIR chooses the folder)",
             g_get_tmp_dir(), stall_file_trouble(errno));
    return false;
}

static FILE *open_nameless(void)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), ".stallscope-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    unlink(path);
    return fdopen(fd, "w+");
}

static void spill(struct jvm_spool *spool)
{
    spool->file = spool->file ? spool->file : open_nameless();
    if (!spool->file || fwrite(spool->memory->data, spool->memory->len, 1, spool->file) != 1 ||
        fflush(spool->file) != 0)
        fail(spool);
    spool->position = spool->file_bytes += spool->memory->len;
    g_byte_array_set_size(spool->memory, 0);
}

int64_t jvm_spool_end(const struct jvm_spool *spool)
{
    return spool->file_bytes + spool->memory->len;
}

void jvm_spool_write(struct jvm_spool *spool, struct jvm_record *record)
{
    record->bytes = FIXED_BYTES + strlen(record->line.name) + 1;
    g_byte_array_append(spool->memory, (const uint8_t *)record, record->bytes);
    if (spool->memory->len >= MEMORY_BYTES)
        spill(spool);
}

static bool read_at(struct jvm_spool *spool, int64_t offset, void *data, size_t size)
{
    if (offset >= spool->file_bytes) {
        memcpy(data, spool->memory->data + (offset - spool->file_bytes), size);
        return true;
    }
    if ((offset != spool->position && fseeko(spool->file, offset, SEEK_SET) != 0) ||
        fread(data, size, 1, spool->file) != 1)
        return fail(spool);
    spool->position = offset + (int64_t)size;
    return true;
}

bool jvm_spool_read(struct jvm_spool *spool, uint32_t piece, int64_t *offset, int64_t end,
                    struct jvm_record *record)
{
    while (*offset < end && !spool->job->failure && read_at(spool, *offset, record, FIXED_BYTES) &&
           read_at(spool, *offset + (int64_t)FIXED_BYTES, record->line.name,
                   record->bytes - FIXED_BYTES)) {
        *offset += record->bytes;
        if (record->piece == piece)
            return true;
    }
    return false;
}
