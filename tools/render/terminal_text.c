#include "tools/render/terminal_text.h"

#include <glib.h>
#include <stdbool.h>

static bool steers_terminal(gunichar c)
{
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *terminal_text(const char *text)
{
    GString *safe = g_string_new(NULL);
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(c) && !steers_terminal(c)) {
            g_string_append_unichar(safe, c);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(safe, false);
}
