// The clock has moved.
#include "profiler/host/clock.h"
