// Imports a fuzzer's input. It is either read, or refused with a message.
#pragma once

#include "profiler/import/import.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Making a recording takes longer than most imports, so one serves many. It is never published.
static struct writer *shared_writer;

static void drop_writer(void)
{
    g_clear_pointer(&shared_writer, writer_free);
}

static struct writer *fresh_enough_writer(void)
{
    static int64_t uses;
    if (uses == 0) {
        atexit(drop_writer);
        g_setenv("PATH", "/nonexistent", true); // perf and jfr are not ours to fuzz
    }
    if (uses++ % 100 == 0) {
        drop_writer();
        g_autofree char *path = g_build_filename(g_get_tmp_dir(), "stallscope-fuzz.db", NULL);
        shared_writer = writer_create(path, "import", true, NULL);
        g_assert_nonnull(shared_writer);
    }
    struct header *header = writer_header(shared_writer);
    header->clock_ns = header->wall_ns = header->start_ns = header->end_ns = NONE;
    return shared_writer;
}

static void import_fuzzed(const struct import_options *options, const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    g_assert_cmpint(write(fd, data, size), ==, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

    struct writer *writer = fresh_enough_writer();
    g_autoptr(GError) error = NULL;
    if (import_file(path, options, writer, &error)) {
        g_assert_no_error(error);
        g_assert_cmpint(writer_header(writer)->start_ns, <=, writer_header(writer)->end_ns);
    } else {
        g_assert_error(error, STALL_ERROR, STALL_ERROR_INPUT);
    }
    close(fd);
}
