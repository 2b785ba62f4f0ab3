#include "bench/gpu/settings.h"

#include "tests/known_answers/suite.h"

namespace sigmill::bench {

using known_answers::Require;

Settings::Settings(std::vector<std::string>& arguments) {
  while (!arguments.empty() && arguments[0].find('=') != std::string::npos) {
    const size_t equals = arguments[0].find('=');
    unused_[arguments[0].substr(0, equals)] = arguments[0].substr(equals + 1);
    arguments.erase(arguments.begin());
  }
}

std::string Settings::Text(const std::string& name, const std::string& otherwise) {
  const auto node = unused_.extract(name);
  return node.empty() ? otherwise : node.mapped();
}

uint32_t Settings::Number(const std::string& name, uint32_t otherwise) {
  const std::string text = Text(name, std::to_string(otherwise));
  Require(!text.empty() && text.size() < 10 && text.find_first_not_of("0123456789") == text.npos,
          name + " must be a number");
  return std::stoul(text);
}

Algorithm Settings::ParameterSet() {
  const auto algorithm = AlgorithmNamed("ML-DSA-" + Text("alg", "65"));
  if (!algorithm) throw std::invalid_argument("alg must be 44, 65 or 87");
  return *algorithm;
}

void Settings::ExpectAllUsed() const {
  if (!unused_.empty()) throw std::invalid_argument("unknown setting " + unused_.begin()->first);
}

}  // namespace sigmill::bench
