// The data of the page: the recordings' JSON, and the view that its scripts lay out.
#pragma once

#include "tools/render/values.h"

// {scales, kinds, recordings}, from a list of documents that each have a `label`. Each gains a
// `view`.
json_t *page_data(const json_t *documents);
