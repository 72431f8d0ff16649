#include "analyzers/pauses/attribution.h"
#include "analyzers/pictures/flames.h"
#include "analyzers/pictures/slices.h"
#include "schema/reader.h"

// Stacks 2 and 3 both read main;serve. In stack 4, scan is inlined into parse.
static const char stacks_sql[] =
    "INSERT INTO symbol (id, name) VALUES (1, 'main'), (2, 'serve'), (3, 'parse'), (4, 'scan'),"
    " (5, 'log');"
    "INSERT INTO frame (id, address) VALUES (1, 10), (2, 20), (3, 21), (4, 30), (5, 50);"
    "INSERT INTO frame_name (frame_id, depth, symbol_id) VALUES (1, 0, 1), (2, 0, 2), (3, 0, 2),"
    " (4, 0, 4), (4, 1, 3), (5, 0, 5);"
    "INSERT INTO stack VALUES (1, NULL, 1, 0), (2, 1, 2, 0), (3, 1, 3, 0), (4, 2, 4, 0),"
    " (5, 3, 5, 0);";

// "main;serve 5, main 1 | main 2" for two slices.
static char *describe(const struct recording *recording, const struct flames *flames)
{
    GString *text = g_string_new(NULL);
    const GPtrArray *slices = flames->graphs->pdata[0];
    for (size_t slice = 0; slice < slices->len; slice++) {
        const GArray *shares = slices->pdata[slice];
        g_string_append(text, slice ? " | " : "");
        for (size_t i = 0; i < shares->len; i++) {
            struct share share = g_array_index(shares, struct share, i);
            g_string_append(text, i ? ", " : "");
            size_t start = text->len;
            for (uint32_t at = share.id; at;) {
                struct flame_call call = g_array_index(flames->calls, struct flame_call, at);
                g_assert_cmpuint(call.parent, <, at);
                g_string_insert(text, start, at == share.id ? "" : ";");
                g_string_insert(text, start, charge_symbol_name(recording, call.symbol_id));
                at = call.parent;
            }
            g_string_append_printf(text, " %" G_GINT64_FORMAT, share.ns);
        }
    }
    return g_string_free(text, false);
}

static void test_limits(void)
{
    g_autoptr(Reader) reader = reader_from_sql(100, stacks_sql, NULL);
    g_autoptr(Recording) recording = reader_load(reader, SPAN_ALL, NULL);
    g_autoptr(GArray) no_landmarks = spans_new();
    g_autoptr(GArray) edges = slices_even((struct span){0, 100}, 2, no_landmarks);
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)flame_input_free);
    struct flame_input *input = flame_input_new(edges);
    g_ptr_array_add(inputs, input);
    flame_input_add(input, (struct span){25, 100}, 1000, 4);
    flame_input_add(input, (struct span){10, 10}, 60, 2);
    flame_input_add(input, (struct span){20, 20}, 40, 3);
    flame_input_add(input, (struct span){30, 30}, 2, 5);
    flame_input_add(input, (struct span){90, 110}, 400, CHARGE_UNATTRIBUTED);

    static const char whole[] = "main;serve;parse;scan 333, main;serve 100, main;serve;log 2 | "
                                "main;serve;parse;scan 667, [unattributed] 200";
    static const char folded[] = "main;serve;parse;scan 333, main;serve 102 | "
                                 "main;serve;parse;scan 667, [unattributed] 200";
    static const struct {
        struct flames_limits limits;
        double least_share;
        const char *want;
    } cases[] = {
        {{5, 6, 35}, 0, whole},
        {{4, 6, 35}, 1.0 / 128, folded},
        {{5, 5, 35}, 1.0 / 128, folded},
        {{5, 6, 34}, 1.0 / 128, folded},
        {{0, 0, 0}, 1, "main;serve 435 |  867"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Flames) flames = flames_new(recording, inputs, cases[i].limits);
        g_autofree char *got = describe(recording, flames);
        g_assert_cmpstr(got, ==, cases[i].want);
        g_assert_cmpfloat(flames->least_share, ==, cases[i].least_share);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flames/limits", test_limits);
    return g_test_run();
}
