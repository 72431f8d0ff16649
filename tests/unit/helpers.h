// Small things that several unit tests need.
#pragma once

#include <ftw.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>

// A draw from the standard normal distribution.
static inline double gaussian(GRand *random)
{
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

static inline int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                               int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    return remove(path);
}

static inline void remove_tree(const char *path)
{
    g_assert_no_errno(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

// A path in a new folder, or for NULL that folder. Both go when the test ends.
static inline const char *scratch_path(const char *name)
{
    char *folder = g_dir_make_tmp(NULL, NULL), *path = g_build_filename(folder, name, NULL);
    g_test_queue_free(path);
    g_test_queue_free(folder);
    g_test_queue_destroy((GDestroyNotify)remove_tree, folder);
    return path;
}
