#include "profiler/stacks/names/kallsyms.h"
#include "tests/unit/helpers.h"

static const char listing[] = "ffffffff81000000 T _stext\n"
                              "ffffffff81000100 T schedule\n"
                              "ffffffff81003000 T _etext\n"
                              "ffffffff82000000 D jiffies\n"
                              "ffffffffc0010000 t disk_read\t[disk]\n"
                              "ffffffffc0012100 t disk_write\t[disk]\n"
                              "ffffffffc0018000 d disk_table\t[disk]\n"
                              "ffffffffc0020000 t net_send\t[net]\n"
                              "ffffffffc0024000 t usb_poll\t[usb]\n"
                              "ffffffffc0030040 t bpf_prog_0123456789abcdef_first\t[bpf]\n"
                              "ffffffffc0030840 t bpf_prog_0123456789abcdef_second\t[bpf]\n";

static void put(const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
}

static void test_late_code_takes_no_name(void)
{
    static const struct {
        const char *why;
        uint64_t address;
        const char *want;
    } cases[] = {
        {"the image's last function", 0xffffffff81002fff, "schedule"},
        {"past the image's code", 0xffffffff81003001, NULL},
        {"between a module's functions", 0xffffffffc0011800, "disk_read"},
        {"a module's last function", 0xffffffffc0012200, "disk_write"},
        {"between a module's code and data", 0xffffffffc0014000, NULL},
        {"between two modules", 0xffffffffc0022000, NULL},
        {"between two BPF programs", 0xffffffffc0030400, NULL},
    };
    const char *folder = scratch_path(NULL);
    put(folder, "kallsyms", listing);
    put(folder, "modules", "disk 36864 0 - Live 0xffffffffc0010000\n");
    struct kallsyms *kallsyms = kallsyms_read(folder, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_assert_cmpstr(kallsyms_find(kallsyms, cases[i].address), ==, cases[i].want);
        g_assert_cmpint(kallsyms_is_built_in(kallsyms, cases[i].address), ==, i == 0);
    }

    put(folder, "modules", "disk 36864 2 raid, Live 0xffffffffc0010000\n");
    g_assert_false(kallsyms_is_stale(kallsyms));
    put(folder, "modules", "tape 36864 0 - Live 0xffffffffc0010000\n");
    g_assert_true(kallsyms_is_stale(kallsyms));
    kallsyms_free(kallsyms);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/kallsyms/late-code-takes-no-name", test_late_code_takes_no_name);
    return g_test_run();
}
