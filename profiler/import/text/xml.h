// XML that has each tag on one line. A log is seldom a whole document: it is cut, rotated, or mixed
// with other output. So each tag is parsed by itself, and one that is broken harms no other.
#pragma once

#include <glib.h>
#include <stdbool.h>

struct xml_tag {
    char **names, **values; // of its attributes
    char *text;             // that follows it, up to the next tag; may be NULL
};

// Whether the tag at `at`, a '<', has that name. It is quick, and parses nothing.
bool xml_tag_is(const char *at, const char *name);

// Parses the opening tag at `at`. False if it is broken or cut. `tag` is zeroed at first.
bool xml_tag_parse(const char *at, struct xml_tag *tag);
void xml_tag_clear(struct xml_tag *tag);
typedef struct xml_tag XmlTag;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XmlTag, xml_tag_clear)

// An attribute's value; empty if the tag has none of that name.
const char *xml_tag_get(const struct xml_tag *tag, const char *name);
