#include "server/monitoring/readings.h"

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/str_join.h"

namespace sigmill::server {
namespace {

// With 16 digits. A bucket's bound is a label too, so its text may never change.
class Decimal {
 public:
  explicit Decimal(double value) {
    const auto end =
        std::to_chars(digits_.begin(), digits_.end(), value, std::chars_format::general, 16);
    text_ = value == INFINITY ? "+Inf" : std::string_view(digits_.begin(), end.ptr);
  }
  Decimal(const Decimal&) = delete;

  [[nodiscard]] std::string_view text() const { return text_; }

 private:
  std::array<char, 32> digits_{};
  std::string_view text_;
};

}  // namespace

void Readings::Add(const prometheus::MetricFamily& family) {
  const bool histogram = family.type == prometheus::MetricType::Histogram;
  std::string& text = TextOf(family.name, family.help, histogram ? "histogram" : "counter");
  for (const prometheus::ClientMetric& series : family.metric) {
    std::vector<Label> labels;
    for (const auto& [name, value] : series.label) labels.emplace_back(name, value);
    const auto sample = [&](std::string_view suffix, auto value) {
      AppendSample(text, family.name, suffix, labels, static_cast<double>(value));
    };
    if (!histogram) {
      sample("", series.counter.value);
      continue;
    }
    sample("_count", series.histogram.sample_count);
    sample("_sum", series.histogram.sample_sum);
    for (const auto& [count, bound] : series.histogram.bucket) {
      const Decimal at_most(bound);
      labels.emplace_back("le", at_most.text());
      sample("_bucket", count);
      labels.pop_back();
    }
  }
}

std::string Readings::Page() const { return absl::StrJoin(families_, ""); }

const char* Readings::TypeOf(std::string_view name) {
  return name.ends_with("_total") ? "counter" : "gauge";
}

void Readings::AppendSample(std::string& text, std::string_view name, std::string_view suffix,
                            Labels labels, double value) {
  text.append(name).append(suffix);
  char before = '{';
  for (const auto& [label, word] : labels) {
    text.append(1, std::exchange(before, ',')).append(label).append("=\"").append(word) += '"';
  }
  text.append(labels.empty() ? " " : "} ").append(Decimal(value).text()) += '\n';
}

std::string& Readings::TextOf(std::string_view name, std::string_view help, const char* type) {
  if (const auto place = places_.find(name); place != places_.end()) {
    return families_[place->second];
  }
  places_.emplace(name, families_.size());
  std::string& text = families_.emplace_back("# HELP ");
  text.append(name).append(" ").append(help).append("\n# TYPE ");
  return text.append(name).append(" ").append(type).append("\n");
}

}  // namespace sigmill::server
