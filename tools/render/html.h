// The report: one page that holds its own style, scripts and data. Its parts are in report/.
#pragma once

#include <jansson.h>
#include <stdio.h>

// `recordings` is an array of documents, each with every section and a `label`.
void html_print(FILE *out, const json_t *recordings);
