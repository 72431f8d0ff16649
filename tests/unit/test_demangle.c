// Linkers' names and what programmers call them.
#include "profiler/stacks/names/demangle.h"

#include <glib.h>

static void test_known_names(void)
{
    static const struct {
        const char *raw, *want;
        bool maybe_haskell;
    } cases[] = {
        {"main", "main"},
        {"", ""},
        {"_ZN5words7CounterIlE3addEv", "words::Counter<long>::add"},
        {"_ZN12_GLOBAL__N_14workEi.cold", "(anonymous namespace)::work"},
        {"_Znwm@plt", "operator new@plt"},
        {"_Znot a name", "_Znot a name"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN3app4main17h0123456789abcdefE.llvm.123", "app::main"},
        {"_ZN3app12Vec$LT$T$GT$17h0123456789abcdefE", "app::Vec<T>"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"parse.constprop.0.isra.0", "parse"},
        {"main.partition", "main.partition"},
        {".cold", ".cold"},
        {"Main_zdwloop_info", "Main.$wloop", true},
        {"Main_zdwloop_info", "Main_zdwloop_info", false},
        {"base_GHCziBase_zpzp_info", "base:GHC.Base.(++)", true},
        {"ghczmprim_GHCziTuple_Z3T_con_info", "ghc-prim:GHC.Tuple.(,,)", true},
        {"Main_callzqlibzuc_closure", "Main.call'lib_c", true},
        {"Main_z3bbU_info", "Main.λ", true},
        {"Main_brokenz_info", "Main_brokenz_info", true},
        {"stg_ap_p_info", "stg_ap_p_info", true},
        {"get_thread_info", "get_thread_info", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = demangle(cases[i].raw, cases[i].maybe_haskell);
        g_assert_cmpstr(name, ==, cases[i].want);
    }
}

// Each type here is a pair of the one before, so the name doubles thirty times.
static void test_explosive_name_stays_mangled(void)
{
    g_autoptr(GString) raw = g_string_new("_Z1fI1PIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTU"; *digit; digit++)
        g_string_append_printf(raw, "S0_IS%c_S%c_E", *digit, *digit);
    g_autofree char *name = demangle(g_string_append(raw, "Evv")->str, false);
    g_assert_cmpstr(name, ==, raw->str);

    g_autofree char *start = demangle("_Z1fI1PIiiES0_IS1_S1_EEvv", false);
    g_assert_cmpstr(start, ==, "f<P<int, int>, P<P<int, int>, P<int, int> > >");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/demangle/known-names", test_known_names);
    g_test_add_func("/demangle/explosive-name-stays-mangled", test_explosive_name_stays_mangled);
    return g_test_run();
}
