// Runs a command without root, where there is no tool for that:
//   as_nobody COMMAND...
#include <unistd.h>

#define NOBODY 65534

int main(int argc, char **argv)
{
    if (argc > 1 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0)
        execvp(argv[1], argv + 1);
    return 1;
}
