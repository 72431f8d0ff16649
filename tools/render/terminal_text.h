// Makes text from outside safe to show.
#pragma once

// A copy of `text` in valid UTF-8 that cannot steer a terminal: control characters (line breaks
// and changes of writing direction too) and stray bytes become \xNN. Free it with g_free.
char *terminal_text(const char *text);
