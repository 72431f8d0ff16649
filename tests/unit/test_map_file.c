// Following a perf map, on this very process's.
#include "profiler/host/map_file.h"

#include <unistd.h>

static void assert_reads(struct map_file *file, const char *want, bool restarts)
{
    g_autoptr(GString) got = g_string_new(NULL);
    struct map_text text = {got};
    g_assert_true(map_file_read(file, &text, NULL));
    g_assert_cmpstr(got->str, ==, want);
    g_assert_cmpint(text.restarts, ==, restarts);
}

// `how` has the GFileSetContentsFlags, by which a new file takes the name or the old one is reused.
static void test_a_new_map_is_read_from_its_start(const void *how)
{
    g_autofree char *name = g_strnfill(2000, 'n');
    g_autofree char *longer = g_strdup_printf("100 10 %s\n", name);
    const char *const versions[] = {longer, "200 10 short\n", "300 10 alike\n", longer};
    struct map_file *file = map_file_new(getpid(), getpid());
    const char *path = map_file_path(file);
    unlink(path); // an earlier process may have left one
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        g_assert_true(i == 0 || truncate(path, 0) == 0);
        g_assert_true(
            g_file_set_contents_full(path, versions[i], -1, GPOINTER_TO_INT(how), 0600, NULL));
        assert_reads(file, versions[i], true);
        assert_reads(file, "", false);
    }
    g_assert_no_errno(unlink(path));
    map_file_free(file);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/map-file/rewritten", GINT_TO_POINTER(G_FILE_SET_CONTENTS_NONE),
                         test_a_new_map_is_read_from_its_start);
    g_test_add_data_func("/map-file/replaced", GINT_TO_POINTER(G_FILE_SET_CONTENTS_CONSISTENT),
                         test_a_new_map_is_read_from_its_start);
    return g_test_run();
}
