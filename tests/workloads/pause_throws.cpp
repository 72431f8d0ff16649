// Every other call of heap::Collector::collect throws. It prints those that return.
#include "workload.h"

#include <cinttypes>
#include <cstdio>
#include <stdexcept>

namespace heap
{
struct Collector {
    NAMED void collect(int turn)
    {
        compute_for(2 * MS);
        if (turn % 2 == 0)
            throw std::runtime_error("out of space");
    }
};
} // namespace heap

int main()
{
    heap::Collector collector;
    int caught = 0;
    for (int turn = 0; turn < 20; turn++) {
        try {
            int64_t start_ns = now_ns();
            collector.collect(turn);
            std::printf("{\"start_ns\": %" PRId64 ", \"end_ns\": %" PRId64 "}\n", start_ns,
                        now_ns());
        } catch (const std::runtime_error &) {
            caught++;
        }
        sleep_for(3 * MS);
    }
    return caught == 10 ? 0 : 1;
}
