// Records come back from a capture as they went in.
#include "profiler/events/record.h"

static void test_pieces_of_any_size(void)
{
    static const uint8_t stack[] = "thirteen byte", raw[] = "raw";
    const struct record rename = {RECORD_RENAME, .task.name = "odd"};
    const struct record sample = {RECORD_SAMPLE,
                                  .hit = {{.stack = stack, .stack_bytes = sizeof stack},
                                          .raw = raw,
                                          .raw_bytes = sizeof raw}};
    g_autoptr(GString) bytes = g_string_new(NULL);
    record_pack(&rename, bytes);
    record_pack(&sample, bytes);

    struct record got;
    size_t offset = 0;
    g_assert_true(record_unpack(bytes, &offset, &got));
    g_assert_cmpstr(got.task.name, ==, "odd");
    g_assert_true(record_unpack(bytes, &offset, &got));
    g_assert_cmpmem(got.hit.capture.stack, got.hit.capture.stack_bytes, stack, sizeof stack);
    g_assert_cmpmem(got.hit.raw, got.hit.raw_bytes, raw, sizeof raw);
    g_assert_cmpuint(offset, ==, bytes->len);
    g_assert_false(record_unpack(bytes, &offset, &got));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/record/pieces-of-any-size", test_pieces_of_any_size);
    return g_test_run();
}
