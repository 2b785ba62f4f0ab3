#pragma once

#include <functional>
#include <string>
#include <vector>

namespace sigmill::bench {

struct Micro {
  std::string name;
  std::function<void()> run;
};

}  // namespace sigmill::bench

// Each is micro.cc, compiled for that instruction set. It throws if a rival gives a wrong result.
namespace sigmill::portable {
std::vector<bench::Micro> MicroBenchmarks();
}
namespace sigmill::avx2 {
std::vector<bench::Micro> MicroBenchmarks();
}
namespace sigmill::avx512 {
std::vector<bench::Micro> MicroBenchmarks();
}
namespace sigmill::neon {
std::vector<bench::Micro> MicroBenchmarks();
}
