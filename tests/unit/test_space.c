// Address spaces, on made-up mappings and on this program's own.
#include "profiler/stacks/stacks.h"

#include <sys/mman.h>
#include <unistd.h>

#define PAGE UINT64_C(4096)

struct fixture {
    struct stacks *stacks;
    struct space *space;
};

static void set_up(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    fixture->stacks = stacks_new(NULL, NULL, CALL_GRAPH_AUTO); // nothing is written
    fixture->space = space_new(fixture->stacks, getpid(), 1);
}

static void tear_down(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    space_free(fixture->space);
    stacks_free(fixture->stacks);
}

static void map_anonymous(struct space *space, uint64_t start, uint64_t end, uint64_t offset)
{
    space_map(space, &(struct mapping){start, end, offset, .path = "//anon"});
}

static void test_against_an_array(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    enum { SPAN = 128, LONGEST = 30 };
    uint64_t offsets[SPAN + LONGEST] = {0};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint64_t first = 1000; first < 300000; first += 1000) {
        uint64_t start = g_rand_int_range(random, 0, SPAN);
        uint64_t end = start + g_rand_int_range(random, 1, LONGEST);
        map_anonymous(fixture->space, start, end, first);
        for (uint64_t address = 0; address < SPAN + LONGEST; address++) {
            if (address >= start && address < end)
                offsets[address] = first + address - start;
            const struct mapping *found = space_find(fixture->space, address);
            g_assert_cmpuint(found ? found->file_offset + address - found->start : 0, ==,
                             offsets[address]);
        }
    }
}

static void test_a_fork_goes_its_own_way(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    map_anonymous(fixture->space, 100, 200, 1);
    struct space *child = space_fork(fixture->space, getpid(), 2);
    map_anonymous(fixture->space, 100, 200, 2);
    map_anonymous(child, 300, 400, 3);
    g_assert_cmpuint(space_find(child, 150)->file_offset, ==, 1);
    g_assert_null(space_find(fixture->space, 350));
    space_free(child);
}

static void test_own_function_is_found(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    space_read_maps(fixture->space, NULL, NULL);
    uint64_t address = (uintptr_t)set_up;
    const struct mapping *mapping = space_find(fixture->space, address);
    struct binary_symbol function;
    g_assert_true(binary_function_at(mapping->binary, address + 1 - mapping->bias, &function));
    g_assert_cmpstr(function.name, ==, "set_up");
    g_assert_cmpuint(function.address + mapping->bias, ==, address);
}

static void test_another_inode_is_not_read(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    space_read_maps(fixture->space, NULL, NULL);
    struct mapping replaced = *space_find(fixture->space, (uintptr_t)set_up);
    replaced.inode++;
    g_assert_null(space_map(fixture->space, &replaced)->binary);
}

static void test_unmapped_code_is_dropped(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    enum { COUNT = 1000 };
    char *pages = mmap(NULL, COUNT * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t start = (uintptr_t)pages;
    for (uint64_t i = 0; i < COUNT; i++)
        map_anonymous(fixture->space, start + i * PAGE, start + (i + 1) * PAGE, 0);
    g_assert_cmpint(munmap(pages + PAGE, (COUNT - 1) * PAGE), ==, 0);
    stacks_flush(fixture->stacks, false);
    g_assert_nonnull(space_mapping(fixture->space, COUNT - 1)); // samples may yet come from there
    stacks_flush(fixture->stacks, false);
    g_assert_nonnull(space_find(fixture->space, start));
    g_assert_null(space_mapping(fixture->space, COUNT / 2)); // malloc may have reused some pages
    munmap(pages, PAGE);
}

static void add(const char *path, void (*test)(struct fixture *, const void *))
{
    g_test_add(path, struct fixture, NULL, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("/space/against-an-array", test_against_an_array);
    add("/space/a-fork-goes-its-own-way", test_a_fork_goes_its_own_way);
    add("/space/own-function-is-found", test_own_function_is_found);
    add("/space/another-inode-is-not-read", test_another_inode_is_not_read);
    add("/space/unmapped-code-is-dropped", test_unmapped_code_is_dropped);
    return g_test_run();
}
