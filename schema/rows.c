#include "schema/rows.h"

const char *const kind_names[] = {"stw",    "frozen",  "throttle", "runqueue",   "fault",
                                  "assist", "sweep",   "local-gc", "background", "spin",
                                  "lock",   "blocked", "working",  "idle",       NULL};
const char *const evidence_names[] = {"exact", "logged", "sampled", "lower-bound", NULL};
const char *const source_names[] = {"samples",       "kernel-samples",
                                    "switches",      "switch-stacks",
                                    "wakeups",       "thread-times",
                                    "throttle",      "pauses",
                                    "thread-pauses", "assist",
                                    "sweep",         "local-gc",
                                    "background",    "locks",
                                    "freezes",       "long-waits",
                                    "wakers",        "kernel-locks",
                                    "runtime-locks", "turns",
                                    "requests",      NULL};
const char *const role_names[] = {"runtime",    "own",        "assist",  "sweep", "local-gc",
                                  "background", "spare",      "fault",   "idle",  "lock",
                                  "spin",       "unexamined", "stopped", "pause", "sync",
                                  "in-pause",   "no-pause",   NULL};
const char *const note_kind_names[] = {"warning", "limit", "request", "info", NULL};
const char *const processors_source_names[] = {"affinity", "runtime", NULL};
const char *const module_kind_names[] = {"unknown", "file", "jit", "kernel", "vdso", NULL};
const char *const scope_names[] = {"process", "thread", NULL};
const char *const series_kind_names[] = {"counter", "gauge", NULL};
const char *const event_kind_names[] = {"other", "clock", "switch",       "asleep",
                                        "miss",  "stop",  "lock-release", NULL};
const char *const resource_kind_names[] = {"other",       "disk",   "pipe",  "peer",
                                           "listener",    "timer",  "child", "file-lock",
                                           "kernel-lock", "client", NULL};
const char *const off_cpu_names[] = {"asleep", "uninterruptible", "runnable", NULL};
const char *const ended_by_names[] = {"unknown", "task", "interrupt", "timer", "nothing", NULL};
const char *const known_by_names[] = {"none", "waker", "owner", NULL};
const char *const request_outcome_names[] = {"unknown", "answered", "unanswered", "waiting", NULL};

int names_find(const char *const *names, const char *word)
{
    for (int i = 0; word && names[i]; i++)
        if (g_str_equal(names[i], word))
            return i;
    return -1;
}

char *text_make_valid(const char *text)
{
    GString *valid = g_string_new(NULL);
    for (const char *bad; !g_utf8_validate(text, -1, &bad); text = bad + 1) {
        g_string_append_len(valid, text, bad - text);
        g_string_append_printf(valid, "\\x%02x", (unsigned char)*bad);
    }
    return g_string_free(g_string_append(valid, text), false);
}
