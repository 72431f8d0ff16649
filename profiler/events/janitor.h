// A small process that removes our uprobes' definitions if we are killed. The kernel takes the
// breakpoints out by itself, but a definition stays, and keeps its file's mount busy.
#pragma once

// Starts a janitor for the events `prefix` followed by a number, in the tracefs open as `root`. It
// is not our child and has its own session. Returns our line to it, or -1.
int janitor_start(int root, const char *prefix);

// Events up to this number may be defined from now on. `line` may be -1, here and below.
void janitor_expect(int line, unsigned number);

// Ends it with nothing to do, and waits for that.
void janitor_dismiss(int line);
