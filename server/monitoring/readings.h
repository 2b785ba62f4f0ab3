// A page in Prometheus's text format. prometheus-cpp's registry takes kilobytes and microseconds
// for each series, of which each key and each caller has some, and its writer is most of a scrape's
// time.
#pragma once

#include <prometheus/metric_family.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"

namespace sigmill::server {

// A label's value must have been escaped.
class Readings {
 public:
  using Label = std::pair<std::string_view, std::string_view>;
  using Labels = absl::Span<const Label>;

  // A name that ends in _total is a counter's, and any other a gauge's.
  template <class Value>
  void Add(const char* name, const char* help, Value value, Labels labels = {}) {
    AppendSample(TextOf(name, help, TypeOf(name)), name, "", labels, static_cast<double>(value));
  }

  // Of counters or of histograms.
  void Add(const prometheus::MetricFamily& family);

  [[nodiscard]] std::string Page() const;

 private:
  static const char* TypeOf(std::string_view name);
  static void AppendSample(std::string& text, std::string_view name, std::string_view suffix,
                           Labels labels, double value);
  std::string& TextOf(std::string_view name, std::string_view help, const char* type);

  std::map<std::string, size_t, std::less<>> places_;
  std::vector<std::string> families_;
};

}  // namespace sigmill::server
