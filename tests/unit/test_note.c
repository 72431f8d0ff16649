// A note's words and figures, and which notes a writer keeps.
#include "schema/reader.h"
#include "schema/writer.h"
#include "tests/unit/helpers.h"

#include <math.h>

static void test_words(void)
{
    const struct note_figure figures[] = {
        NOTE_NUMBER("one", 1),           NOTE_NUMBER("many", 1234567890123),
        NOTE_NUMBER("share", 0.12345),   NOTE_NUMBER("free_bytes", 3 << 29),
        NOTE_TEXT("reason", "{one} %s"), {0}};
    static const struct {
        const char *words, *want;
    } cases[] = {
        {"{subject}: {reason}.", "a.log: {one} %s."}, // a value is never a pattern
        {"{one} {one|line|lines}, {many} {many|line|lines}", "1 line, 1234567890123 lines"},
        {"{share} {share:.1f} {one:.2f}", "0.123 0.1 1.00"},
        {"{free_bytes:size}", "1.5 GiB"},
        {"{absent}", "[unknown]"},
    };
    g_autoptr(GStringChunk) strings = g_string_chunk_new(256);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct note_type type = {"a", NOTE_INFO, cases[i].words};
        g_assert_cmpstr(note_make(&type, "a.log", figures, strings).text, ==, cases[i].want);
    }
}

static void test_data(void)
{
    static const struct note_type type = {"input.lines", NOTE_LIMIT, "{lines} were: {quotes}",
                                          "{lines} were."};
    const struct note_figure figures[] = {NOTE_NUMBER("lines", 2),
                                          NOTE_TEXT("quotes", "\"\xff"),
                                          NOTE_NUMBER("ghz", 2.1),
                                          NOTE_NUMBER("rate", NAN),
                                          {0}};
    g_autoptr(GStringChunk) strings = g_string_chunk_new(256);
    struct note note = note_make(&type, "secret", figures, strings);
    g_assert_cmpstr(note.figures, ==,
                    "{\"lines\":2,\"quotes\":\"\\\"\\\\xff\",\"ghz\":2.1,\"rate\":null}");
    g_assert_true(note_is(&note, "input") && note_is(&note, "input.lines"));
    g_assert_false(note_is(&note, "in") || note_is(&note, "input.lines.more") ||
                   note_is(&(struct note){0}, "input"));

    note_drop_quotes(&note);
    g_assert_cmpstr(note.text, ==, "2 were.");
    g_assert_true(note_is(&note, "input.lines") && !note.subject && !note.figures);
}

static void count_note(G_GNUC_UNUSED const struct note *note, void *count)
{
    ++*(int *)count;
}

static void test_writer_bounds_them(void)
{
    static const struct note_type limit = {"limit", NOTE_LIMIT, "{number}"};
    static const struct note_type hit = {"hit", NOTE_INFO, "It held.", .is_event = true};
    g_autoptr(Writer) writer = writer_create(scratch_path("notes.db"), "record", false, NULL);
    int shown = 0;
    writer_on_note(writer, count_note, &shown);
    for (int i = 0; i < 600; i++) {
        writer_add_note(writer, &limit, 0, NONE, NULL, NOTE_NUMBER("number", i >> 1));
        writer_add_note(writer, &hit, 0, i, "pause>1ms");
    }
    g_assert_true(writer_commit(writer, NULL));
    g_autoptr(Reader) reader = reader_open(writer_path(writer), NULL);
    g_autoptr(Recording) recording = reader_load(reader, SPAN_ALL, NULL);
    g_assert_cmpint(shown, ==, 201);
    g_assert_cmpuint(recording->note_count, ==, 201 + 600);
    g_assert_cmpstr(recording->notes[199].figures, ==, "{\"number\":199}");
    g_assert_cmpstr(recording->notes[200].code, ==, "notes.too-many");
    g_assert_cmpstr(recording->notes[800].subject, ==, "pause>1ms");
    g_assert_cmpint(recording->notes[800].time_ns, ==, 599);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/note/words", test_words);
    g_test_add_func("/note/data", test_data);
    g_test_add_func("/note/writer-bounds-them", test_writer_bounds_them);
    return g_test_run();
}
