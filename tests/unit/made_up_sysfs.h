// A folder that stands for /sys, which is empty as each test begins.
#pragma once

#include "tests/unit/helpers.h"

#define DEVICES "bus/event_source/devices/"

static char *sysfs;

static inline void put(const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(sysfs, folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path), *line = g_strconcat(text, "\n", NULL);
    g_assert_cmpint(g_mkdir_with_parents(parent, 0700), ==, 0);
    g_assert_true(g_file_set_contents_full(path, line, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

// Two sockets, whose first CPUs are 0 and 28.
static inline void put_sockets(void)
{
    put("devices/system/cpu", "cpu0/topology/physical_package_id", "0");
    put("devices/system/cpu", "cpu28/topology/physical_package_id", "1");
}

// For g_test_add_data_func, with the test as the data.
static inline void in_empty_folder(const void *test)
{
    sysfs = g_dir_make_tmp("stallscope-sysfs-XXXXXX", NULL);
    ((GTestFunc)test)();
    remove_tree(sysfs);
    g_free(sysfs);
}
