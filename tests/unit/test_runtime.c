// Runtime files: the compiled-in ones load, and a faulty one is refused in words that locate it.
#include "profiler/runtimes/probes/operand.h"
#include "profiler/runtimes/runtime.h"

#define HEAD "[runtime]\nname = mine\n"

static void test_builtin_files(void)
{
    g_autoptr(GPtrArray) runtimes = runtime_load_all();
    g_assert_cmpuint(runtimes->len, ==, 7);
    for (guint i = 0; i < runtimes->len; i++) {
        const struct runtime *runtime = runtimes->pdata[i];
        g_autoptr(Runtime) by_name = runtime_load(runtime->name, NULL);
        g_assert_nonnull(by_name);
        g_assert_cmpuint(runtime->rules->len, >, 0);
        g_assert_true(runtime->files || runtime->symbols || runtime->sections);
    }
}

static void test_fields(void)
{
    static const char text[] = HEAD "[pause a]\nbegin = x ; usdt:p:n;\nend = return:y\n"
                                    "[pause b]\nfallback-for = a\nfunction = f\nscope = thread\n"
                                    "[frames]\nmodules = m; n\nlock = l*\nruntime = *\n"
                                    "[advice]\nstraggler.asleep = Wake it; then go on.\n";
    g_autoptr(Runtime) runtime = runtime_parse("t", text, strlen(text), NULL);
    const struct directive *a = runtime->directives->pdata[0], *b = runtime->directives->pdata[1];
    g_assert_cmpstrv(a->begin, ((const char *[]){"x", "usdt:p:n", NULL}));
    g_assert_true(b->fallback_for == a);
    g_assert_cmpint(b->scope, ==, SCOPE_THREAD);

    g_assert_cmpuint(runtime->rules->len, ==, 4);
    const struct frame_rule *rules = (const void *)runtime->rules->data;
    g_assert_cmpint(rules[1].role, ==, ROLE_LOCK);
    g_assert_cmpstr(rules[1].symbol, ==, "l*");
    g_assert_cmpstr(rules[1].module, ==, "n");
    g_assert_null(rules[2].symbol);
    g_assert_cmpstr(g_array_index(runtime->advice, struct advice, 0).text, ==,
                    "Wake it; then go on.");
}

static void test_line_ends(void)
{
    static const char *const texts[] = {
        "\xef\xbb\xbf[runtime]\r\nname = mine\r\n[stop a]\r\nat = f\r\n",
        "\xef\xbb\xbf# a comment\r[runtime]\rname=mine\r[stop a]\rat=f",
        "  [ runtime ] \n\tname\t=\tmine \n\n  # a comment\n[stop a]\nat = f ;\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Runtime) runtime = runtime_parse("t", texts[i], strlen(texts[i]), &error);
        g_assert_no_error(error);
        g_assert_cmpstr(runtime->name, ==, "mine");
        const struct directive *stop = runtime->directives->pdata[0];
        g_assert_cmpstrv(stop->at, ((const char *[]){"f", NULL}));
    }
}

// What INI libraries take for comments, escapes or the end of a title is text here.
static void test_raw_text(void)
{
#define TITLE "stop main.Pool[T].Flush,\twhich is the one that writes = all"
#define ADVICE "a ; b # c = d: \\n \"e\" [f]"
    static const char text[] = HEAD "[" TITLE "]\nat = f\n[frames]\n[advice]\n  pause = " ADVICE;
    g_autoptr(Runtime) runtime = runtime_parse("t", text, strlen(text), NULL);
    g_assert_cmpstr(((struct directive *)runtime->directives->pdata[0])->title, ==, TITLE);
    g_assert_cmpstr(g_array_index(runtime->advice, struct advice, 0).text, ==, ADVICE);
}

static void test_faulty_files(void)
{
    static const struct {
        const char *text, *says;
    } cases[] = {
        {"", "must begin with a [runtime] group"},
        {"\xff", "not UTF-8"},
        {"\xff\xfe[", "save it as such"},
        {"name = mine\n", ":1: it must begin with a [runtime] group"},
        {"[runtime]\nwords", ":2: 'words' is not a [group]"},
        {HEAD "= x\n", ":3: '= x' is not a [group]"},
        {HEAD "name[de] = x\n", ":3: [runtime] name[de]: no such key"},
        {"[runtime\n", ":1: a group's line must end with ]"},
        {"\r\n\r\n[runtime]\r\nnome = a\r\n", ":4: [runtime] nome: no such key"},
        {HEAD "[stop a]\nat = f\n[stop a]\nat = g\n", ":5: [stop a] is on line 3 too"},
        {HEAD "[stop a]\nat = f # why\n", ":4: [stop a] at: a comment needs a line of its own"},
        {HEAD "[frames]\nlock =\n", ":4: [frames] lock: it is empty"},
        {HEAD "[advice]\npuase = x\n", "'puase' is not one of pause, "},
        {"[runtime]\nfiles = a\n", "[runtime] needs a name"},
        {HEAD "stack-bytes = 100\n", "multiple of 8"},
        {HEAD "tiers = (\n", "[runtime] tiers: "},
        {HEAD "[paws]\n", "[paws] is no group"},
        {HEAD "[pause a]\nbegin = x\n", ":3: [pause a] needs either function, or begin and end"},
        {HEAD "[pause a]\nfunction = ;\n", "function: it is empty"},
        {HEAD "[pause a]\nfunction = f\nfunction = g\n", "function: it is given twice"},
        {HEAD "[pause a]\nfuncion = f\n", "funcion: no such key; this group takes function, "},
        {HEAD "[pause a]\nfunction = f\nscope = world\n", "'world' is not one of process, thread"},
        {HEAD "[pause a]\nfunction = f\nfallback-for = a\n", "no group [pause a] stands before"},
        {HEAD "[pause a]\nbegin = usdt:x\nend = y\n", "usdt:PROVIDER:NAME"},
        {HEAD "[stop a]\nat = call:f\n", "'call:f' is not call:SYMBOL in SYMBOL"},
        {HEAD "[stall a]\nfunction = f\n", "[stall a] needs kind"},
        {HEAD "[stall a]\nfunction = f\nkind = stw\n", "'stw' is not one of assist, "},
        {HEAD "[cause a]\nat = f\nvalue = %rip\n", "'%rip' is not an operand"},
        {HEAD "[processors a]\nat = f\n", "or at and value"},
        {HEAD "[frames]\nlocks = f\n", "'locks' is not one of runtime, own, "},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(runtime_parse("my.runtime", cases[i].text, strlen(cases[i].text), &error));
        g_test_message("%s", error->message);
        g_assert_error(error, STALL_ERROR, STALL_ERROR_INPUT);
        g_assert_true(g_str_has_prefix(error->message, "runtime file my.runtime:"));
        g_assert_nonnull(strstr(error->message, cases[i].says));
    }
}

static void test_operands(void)
{
#ifdef __aarch64__
    static const char noted[] = "8@x12 -4@[sp, 112] -4@-2 8@[x0, :lo12:name] 4@[x0, x1]";
#else
    static const char noted[] = "8@%r12 -4@112(%rsp) -4@$-2 8@name(%rip) 4@(%rax,%rbx,4)";
#endif
    static const struct {
        const char *text, *usdt_arguments, *fetch;
        int64_t value; // of the bytes 81 82 ... 88, low first
    } cases[] = {
#ifdef __aarch64__
        {"w14", NULL, "%x14", 0x84838281},
        {"-1@x1", NULL, "%x1", -0x7f},
        {"2@[x29, -8]", NULL, "-8(%x29)", 0x8281},
        {"1@[x28]", NULL, "+0(%x28)", 0x81},
        {"4@arg5", NULL, "%x5", 0x84838281},
        {"1@arg0", noted, "%x12", 0x81},
        {"x31"},
        {"[w0]"},
        {"[]"},
        {"%rax"},
#else
        {"%al", NULL, "%ax", 0x81},
        {"%r14d", NULL, "%r14", 0x84838281},
        {"-1@%rbx", NULL, "%bx", -0x7f},
        {"2@-8(%rbp)", NULL, "-8(%bp)", 0x8281},
        {"4@arg5", NULL, "%r9", 0x84838281},
        {"1@arg0", noted, "%r12", 0x81},
        {"x0"},
#endif
        {"arg1", noted, "+112(%sp)", (int32_t)0x84838281},
        {"arg2", noted, "\\18446744073709551614", (int32_t)0x84838281},
        {"arg3", noted},
        {"arg4", noted},
        {"arg5", noted},
        {"arg0", ""},
        {"arg6"},
        {"3@%rax"},
        {"(%eax)"},
        {"$"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].text);
        struct operand operand;
        bool parsed = operand_parse(cases[i].text, cases[i].usdt_arguments, &operand);
        g_assert_cmpstr(parsed ? operand.fetch : NULL, ==, cases[i].fetch);
        if (parsed)
            g_assert_cmpint(operand_value(&operand, 0x8887868584838281), ==, cases[i].value);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/runtime/builtin-files", test_builtin_files);
    g_test_add_func("/runtime/fields", test_fields);
    g_test_add_func("/runtime/line-ends", test_line_ends);
    g_test_add_func("/runtime/raw-text", test_raw_text);
    g_test_add_func("/runtime/faulty-files", test_faulty_files);
    g_test_add_func("/runtime/operands", test_operands);
    return g_test_run();
}
