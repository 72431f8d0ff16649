// The names of units, in files and on the command line.
#pragma once

enum dimension { DIMENSION_TIME, DIMENSION_CPU, DIMENSION_BYTES, DIMENSION_COUNT, DIMENSIONS };

// How many nanoseconds, percent of a core, bytes or ones `unit` stands for; 0 if it is not a unit
// of that dimension. Case is ignored.
double unit_size(const char *unit, enum dimension dimension);
