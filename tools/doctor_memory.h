// The part of `doctor --memory` that a bug report needs: the machine, and each counter's figures.
#pragma once

#include "profiler/checks/traffic_trial.h"
#include "tools/render/text.h"

json_t *doctor_memory_json(const struct traffic_trial *trial);
void doctor_memory_print(struct text *text, const json_t *memory);
