// A library for pause_shapes to load or to be linked with.
#include "workload.h"

void pause_shared(int turn);

void pause_shared(int turn)
{
    compute_for(2 * MS + turn);
}
