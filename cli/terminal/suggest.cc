#include "cli/terminal/suggest.h"

#include <algorithm>

#include "base/text.h"

namespace sigmill::cli {

std::optional<std::string> Suggest(const std::string& typed,
                                   const std::vector<std::string>& candidates) {
  std::optional<std::string> best;
  size_t least = typed.size() < 4 ? 2 : 3;
  for (const std::string& candidate : candidates) {
    const bool shares_start =
        typed.size() > 3 && (candidate.starts_with(typed) || typed.starts_with(candidate));
    const size_t distance =
        std::min<size_t>(EditDistance(typed.substr(0, 64), candidate), shares_start ? 2 : 3);
    if (distance >= least) continue;
    least = distance;
    best = candidate;
  }
  return best;
}

}  // namespace sigmill::cli
