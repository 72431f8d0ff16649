// A library for pause_shapes to load or to be linked with.
#include "workload.h"

#include <unistd.h>

void pause_shared(int turn);
void pause_imported(int turn);

// It ends by a jump into another library.
void pause_imported(int turn)
{
    usleep(2000 + turn);
}

void pause_shared(int turn)
{
    compute_for(2 * MS + turn);
}
