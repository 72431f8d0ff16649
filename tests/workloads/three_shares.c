// Spends its time in three functions, in the ratio 9:3:1.
static volatile unsigned long sink;

#define WORK(name, count)                                                                          \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        for (long i = 0; i < (count); i++)                                                         \
            sink = sink * 3 + 1;                                                                   \
    }

WORK(most, 900000)
WORK(some, 300000)
WORK(least, 100000)

int main(void)
{
    for (int round = 0; round < 200; round++) {
        most();
        some();
        least();
    }
}
