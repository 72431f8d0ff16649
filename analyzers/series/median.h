// Smoothing that drops a stray value and keeps a step where it is.
#pragma once

#include <glib.h>

static inline double median_of_three(double a, double b, double c)
{
    return MAX(MIN(a, b), MIN(MAX(a, b), c));
}
