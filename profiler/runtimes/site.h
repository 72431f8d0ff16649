// A place to probe, as a runtime file spells it.
#pragma once

#include "schema/error.h"

enum site_kind {
    SITE_ENTRY,  // FUNCTION
    SITE_RETURN, // return:FUNCTION
    SITE_CALL,   // call:FUNCTION in FUNCTION
    SITE_USDT,   // usdt:PROVIDER:NAME
};

struct site {
    enum site_kind kind;
    char *name;   // the function, or "PROVIDER:NAME"
    char *caller; // of a call; else NULL
};

// `site` must be zeroed. It cannot fail for the sites of a runtime file that has been parsed.
bool site_parse(const char *text, struct site *site, GError **error);
void site_clear(struct site *site);
typedef struct site Site;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Site, site_clear)
