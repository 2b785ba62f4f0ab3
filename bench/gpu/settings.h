// The arguments of the GPU's benchmarks.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mldsa/params.h"

namespace sigmill::bench {

// NAME=VALUE arguments. A name that nobody asks for is an error.
class Settings {
 public:
  // Takes them off the front of `arguments`.
  explicit Settings(std::vector<std::string>& arguments);

  std::string Text(const std::string& name, const std::string& otherwise);
  uint32_t Number(const std::string& name, uint32_t otherwise);
  Algorithm ParameterSet();
  void ExpectAllUsed() const;

 private:
  std::map<std::string, std::string> unused_;
};

}  // namespace sigmill::bench
