// C++ names lose their parameter types, and all names lose suffixes such as .cold and .constprop.0.
// A C++ name of over 1,024 bytes stays mangled.
#include "profiler/stacks/names/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>

// Back references let a short name expand exponentially.
#define DEMANGLED_BYTES_LIMIT 8192
#define TUPLE_LIMIT 64

struct output {
    GString *text;
    jmp_buf too_long;
};

static void append_piece(const char *piece, size_t length, void *data)
{
    struct output *output = data;
    if (output->text->len + length > DEMANGLED_BYTES_LIMIT)
        longjmp(output->too_long, 1);
    g_string_append_len(output->text, piece, length);
}

// libiberty's callback forms keep their state on the stack, so they can be left by a jump.
static bool decode_with(int (*decoder)(const char *, int, demangle_callbackref, void *),
                        const char *name, GString *text)
{
    struct output output = {.text = g_string_truncate(text, 0)};
    if (setjmp(output.too_long))
        return false;
    return decoder(name, DMGL_NO_OPTS, append_piece, &output);
}

// Decodes z<hex>U, Z<n>T or Z<n>H at `code`, and returns its last character; NULL if it is none.
static const char *decode_z_number(const char *code, GString *text)
{
    char *last;
    guint64 number = g_ascii_strtoull(code + 1, &last, *code == 'z' ? 16 : 10);
    if (*code == 'z') {
        if (*last != 'U' || number == 0 || number > 0x10ffff || !g_unichar_validate(number))
            return NULL;
        g_string_append_unichar(text, number);
        return last;
    }
    if ((*last != 'T' && *last != 'H') || number > TUPLE_LIMIT)
        return NULL;
    g_string_append(text, *last == 'T' ? "(" : "(#");
    for (guint64 i = 1; i < number; i++)
        g_string_append_c(text, ',');
    g_string_append(text, *last == 'T' ? ")" : number == 1 ? " #)" : "#)");
    return last;
}

static bool decode_z(const char *word, GString *text)
{
    static const char lower[] = "zabcdeghilmnpqrstuv", lower_means[] = "z&|^$=>#.<-!+'\\/*_%";
    static const char upper[] = "ZLRMNC", upper_means[] = "Z()[]:";
    for (const char *at = word; *at; at++) {
        if (!g_ascii_isalnum(*at))
            return false;
        if (*at != 'z' && *at != 'Z') {
            g_string_append_c(text, *at);
        } else if (g_ascii_isdigit(at[1])) {
            at = decode_z_number(at, text);
            if (!at)
                return false;
        } else {
            const char *codes = *at == 'z' ? lower : upper;
            const char *code = at[1] ? strchr(codes, at[1]) : NULL;
            if (!code)
                return false;
            g_string_append_c(text, (*at++ == 'z' ? lower_means : upper_means)[code - codes]);
        }
    }
    return *word;
}

// [package_]Module_name_kind becomes [package:]Module.name. A real underscore is spelt `zu`.
static bool decode_haskell(const char *name, GString *text)
{
    static const char *const kinds[] = {"_con_info", "_info", "_slow", "_closure", "_bytes", NULL};
    const char *const *kind = kinds;
    while (*kind && !g_str_has_suffix(name, *kind))
        kind++;
    if (!*kind || g_str_has_prefix(name, "stg_"))
        return false;
    g_autofree char *stem = g_strndup(name, strlen(name) - strlen(*kind));
    g_auto(GStrv) words = g_strsplit(stem, "_", 4);
    guint count = g_strv_length(words);
    if (count < 2 || count > 3 || !g_ascii_isupper(words[count - 2][0]))
        return false;

    g_string_truncate(text, 0);
    for (guint i = 0; i < count; i++) {
        if (i > 0)
            g_string_append_c(text, i == count - 1 ? '.' : ':');
        size_t start = text->len;
        if (!decode_z(words[i], text))
            return false;
        const char *word = text->str + start;
        if (i == count - 1 && !word[strspn(word, "!#$%&*+./<=>?@\\^|-~:")])
            g_string_append_c(g_string_insert_c(text, start, '('), ')');
    }
    return true;
}

static void drop_clone_suffixes(char *name)
{
    static const char *const suffixes[] = {".constprop", ".isra", ".part",       ".cold",
                                           ".lto_priv",  ".llvm", ".localalias", ".__uniq"};
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        for (size_t i = 0; dot > name && i < G_N_ELEMENTS(suffixes); i++) {
            if (!g_str_has_prefix(dot, suffixes[i]))
                continue;
            const char *rest = dot + strlen(suffixes[i]);
            if (!*rest || (*rest == '.' && g_ascii_isdigit(rest[1]))) {
                *dot = '\0';
                return;
            }
        }
    }
}

bool demangle_is_needed(const char *name)
{
    return g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R");
}

char *demangle(const char *raw_name, bool maybe_haskell)
{
    const char *stub = g_str_has_suffix(raw_name, "@plt") ? "@plt" : "";
    g_autofree char *name = g_strndup(raw_name, strlen(raw_name) - strlen(stub));
    drop_clone_suffixes(name);
    g_autoptr(GString) text = g_string_new(NULL);
    // Rust's older names are valid C++ names too, so Rust is tried first.
    bool decoded = demangle_is_needed(name)
                       ? decode_with(rust_demangle_callback, name, text) ||
                             decode_with(cplus_demangle_v3_callback, name, text)
                       : maybe_haskell && decode_haskell(name, text);
    return g_strconcat(decoded ? text->str : name, stub, NULL);
}
