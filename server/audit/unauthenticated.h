// Calls without good credentials. Anyone can make those, so they must not be able to fill the disk:
// a few in each period get a line of their own, and one more line counts the rest.
#pragma once

#include <map>
#include <string>

#include "absl/time/time.h"

namespace sigmill::server {

// Not thread-safe.
class UnauthenticatedCalls {
 public:
  static constexpr absl::Duration kPeriod = absl::Minutes(1);
  static constexpr size_t kOwnLines = 20;
  static constexpr size_t kNamedHosts = 16;

  // Whether the call gets its own line. If not, it has been counted.
  bool Note(const std::string& peer, absl::Time now);

  // Ends a period that is over by `now`. Returns its line, if it has counted any calls.
  std::string EndPeriod(absl::Time now);

 private:
  absl::Time since_;
  size_t calls_ = 0;  // in this period
  std::map<std::string, size_t> counted_by_host_;
};

}  // namespace sigmill::server
