// A library that prints "paused" and never finishes loading. If it asks for an executable stack, a
// JVM loads it at a safepoint.
#include <unistd.h>

__attribute__((constructor)) static void hang(void)
{
    if (write(STDOUT_FILENO, "paused\n", 7) == 7)
        for (;;)
            pause();
}
