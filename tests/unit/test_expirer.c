// What a flight recorder holds for a time, and a reader that follows it.
#include "schema/expirer.h"
#include "schema/reader.h"

static struct writer *create(void)
{
    struct writer *writer = writer_create_in_memory("record", NULL);
    writer_header(writer)->start_ns = writer_header(writer)->end_ns = 0;
    writer_put(writer, TABLE_PROCESS,
               &(struct process){writer_new_id(writer, TABLE_PROCESS), .end_ns = NONE});
    return writer;
}

// A pause in the middle of each 10 ns from the recording's end on.
static void pause_until(struct writer *writer, int64_t end_ns)
{
    for (int64_t *now_ns = &writer_header(writer)->end_ns; *now_ns < end_ns; *now_ns += 10)
        writer_put(writer, TABLE_PAUSE,
                   &(struct pause){*now_ns + 4, NONE, *now_ns + 6, .process_id = 1});
    g_assert_true(writer_commit(writer, NULL));
}

// A character for each 10 ns: x for a pause, . for expired time, and ! for both or neither.
static void assert_holds(struct writer *writer, const char *picture)
{
    g_autoptr(Reader) reader = reader_of_writer(writer, NULL);
    g_autoptr(Recording) recording = reader_load(reader, SPAN_ALL, NULL);
    g_autofree char *got = g_strnfill((size_t)recording->range.end_ns / 10, '!');
    for (size_t i = 0; i < recording->pause_count; i++)
        got[recording->pauses[i].start_ns / 10] = 'x';
    for (size_t i = 0; i < recording->expiry_count; i++) {
        struct expiry expiry = recording->expiries[i];
        g_assert_true(i == 0 || recording->expiries[i - 1].end_ns < expiry.start_ns);
        for (int64_t at = expiry.start_ns / 10; at < expiry.end_ns / 10; at++)
            got[at] = got[at] == '!' ? '.' : '!';
    }
    g_assert_cmpstr(got, ==, picture);
}

// Holds the time of each h.
static void hold(struct expirer *expirer, const char *picture)
{
    g_autoptr(GArray) spans = spans_new();
    for (int64_t at = 0; picture[at]; at++)
        if (picture[at] == 'h')
            g_array_append_vals(spans, &(struct span){10 * at, 10 * at + 10}, 1);
    spans_unite(spans);
    expirer_hold(expirer, spans);
}

static void test_held_detail_goes_when_it_is_let_go(void)
{
    static const struct {
        const char *why, *held, *left;
    } steps[] = {
        {"all are held", "h hh h hh", "x.xx.x.xxx..xxxxxxxx"},
        {"one between two", "h    h hh", "x....x.xxx...xxxxxxx"},
        {"the first", "     h hh", ".....x.xxx....xxxxxx"},
        {"one that touches a pin", "     h", ".....x.xxx.....xxxxx"},
        {"the rest", "", ".......xxx......xxxx"},
    };
    g_autoptr(Writer) writer = create();
    struct expirer *expirer = expirer_new(writer);
    pause_until(writer, 200);
    expirer_pin(expirer, (struct span){90, 100});
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_test_message("%s", steps[i].why);
        hold(expirer, steps[i].held);
        g_assert_true(expirer_cut(expirer, 120 + 10 * (int64_t)i, NULL));
        assert_holds(writer, steps[i].left);
    }
    expirer_free(expirer);
}

static void test_rows_that_take_the_keys_of_held_ones_expire(void)
{
    g_autoptr(Writer) writer = create();
    struct expirer *expirer = expirer_new(writer);
    pause_until(writer, 50);
    hold(expirer, "  hhh");
    g_assert_true(expirer_cut(expirer, 60, NULL));
    hold(expirer, "");
    g_assert_true(expirer_cut(expirer, 70, NULL));
    writer_header(writer)->end_ns = 70;
    pause_until(writer, 100);
    g_assert_true(expirer_cut(expirer, 90, NULL));
    assert_holds(writer, ".........x");
    expirer_free(expirer);
}

static void test_reader_misses_no_row_whose_key_was_used_before(void)
{
    g_autoptr(Writer) writer = create();
    struct expirer *expirer = expirer_new(writer);
    pause_until(writer, 50);
    g_autoptr(Reader) reader = reader_of_writer(writer, NULL);
    recording_free(reader_load(reader, (struct span){50, INT64_MAX}, NULL));
    g_assert_true(expirer_cut(expirer, 50, NULL));
    pause_until(writer, 130);
    g_autoptr(Recording) later = reader_load(reader, (struct span){50, INT64_MAX}, NULL);
    g_assert_cmpuint(later->pause_count, ==, 8);
    expirer_free(expirer);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/expirer/held", test_held_detail_goes_when_it_is_let_go);
    g_test_add_func("/expirer/keys", test_rows_that_take_the_keys_of_held_ones_expire);
    g_test_add_func("/expirer/reader", test_reader_misses_no_row_whose_key_was_used_before);
    return g_test_run();
}
