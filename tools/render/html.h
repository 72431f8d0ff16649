// The report: one page that holds its own style, scripts and data. Its parts are in report/.
#pragma once

#include <jansson.h>
#include <stdio.h>

// Two arrays of documents, each with a `label`. `results` have the sections of `analyze`, and make
// the text that shows without scripts. `recordings` are the same after pictures_add, which puts
// outlines in the place of the spikes.
void html_print(FILE *out, const json_t *results, const json_t *recordings);
