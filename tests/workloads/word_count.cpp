// Sorts and counts words with the C++ library. Argument: ROUNDS.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace words
{
template <typename Count> struct Counter {
    std::map<std::string, Count> counts;

    __attribute__((noinline)) void add(const std::vector<std::string> &list)
    {
        for (const std::string &word : list)
            counts[word]++;
    }
};
} // namespace words

int main(int argc, char **argv)
{
    words::Counter<long> counter;
    for (long round = argc > 1 ? std::atol(argv[1]) : 1; round > 0; round--) {
        std::vector<std::string> list;
        for (long i = 0; i < 2000; i++) {
            std::ostringstream word;
            word << "a rather long word " << (i * 7919 + round) % 5003;
            list.push_back(word.str());
        }
        std::sort(list.begin(), list.end());
        counter.add(list);
    }
    return counter.counts.empty();
}
