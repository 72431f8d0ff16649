// A library for LD_PRELOAD that moves the program's code as it starts.
#include "text_mover.h"

__attribute__((constructor)) static void on_load(void)
{
    move_text(NULL);
}
