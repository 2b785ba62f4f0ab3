// sigmill-rig: known answers and benchmarks in one program without gRPC, for any machine.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/options.h"

namespace sigmill::bench {

// NAME=VALUE arguments. A name that nobody asks for is an error.
class Settings {
 public:
  // Takes them off the front of `arguments`.
  explicit Settings(std::vector<std::string>& arguments);

  std::string Text(const std::string& name, const std::string& otherwise);
  uint32_t Number(const std::string& name, uint32_t otherwise);
  Algorithm ParameterSet();
  cuda::Options CudaOptions();
  void ExpectAllUsed() const;

 private:
  std::map<std::string, std::string> unused_;
};

// These throw if anything fails.
void Throughput(Settings& settings);
void Compare(Settings& settings);

int Rig(std::vector<std::string> arguments);

}  // namespace sigmill::bench
