// The metrics that count events. Label values come from fixed lists, the key directory and the
// engine, never from callers.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/sharded.h"
#include "host/request.h"
#include "server/core/counting/activity.h"

namespace sigmill::server {

enum class Method : uint8_t {
  kSign,
  kSignBatch,
  kSignStream,
  kVerify,
  kVerifyBatch,
  kGetPublicKey,
  kListKeys,
  kKmsAsymmetricSign,
  kKmsGetPublicKey,
  kKmsGetCryptoKey,
  kKmsGetCryptoKeyVersion,
  kKmsListCryptoKeyVersions,
  kSignLarge,
  kSignPacked,
  kDescribeKeys,
  kCreateKey,
  kRotateKey,
  kGetKey,
  kDisableKey,
  kEnableKey,
  kTransitSign,
  kTransitVerify,
  kTransitReadKey,
  kTransitExportKey,
  kTransitListKeys,
  kTransitCreateKey,
  kTransitRotateKey,
  kAwsSign,
  kAwsVerify,
  kAwsGetPublicKey,
  kAwsDescribeKey,
  kAwsListKeys,
  kAwsListAliases,
  kHttpOther,
};
inline constexpr std::array kMethodNames = {"Sign",
                                            "SignBatch",
                                            "SignStream",
                                            "Verify",
                                            "VerifyBatch",
                                            "GetPublicKey",
                                            "ListKeys",
                                            "kms.AsymmetricSign",
                                            "kms.GetPublicKey",
                                            "kms.GetCryptoKey",
                                            "kms.GetCryptoKeyVersion",
                                            "kms.ListCryptoKeyVersions",
                                            "SignLarge",
                                            "SignPacked",
                                            "DescribeKeys",
                                            "CreateKey",
                                            "RotateKey",
                                            "GetKey",
                                            "DisableKey",
                                            "EnableKey",
                                            "transit.Sign",
                                            "transit.Verify",
                                            "transit.ReadKey",
                                            "transit.ExportKey",
                                            "transit.ListKeys",
                                            "transit.CreateKey",
                                            "transit.RotateKey",
                                            "aws.Sign",
                                            "aws.Verify",
                                            "aws.GetPublicKey",
                                            "aws.DescribeKey",
                                            "aws.ListKeys",
                                            "aws.ListAliases",
                                            "http.Other"};
static_assert(kMethodNames.size() == static_cast<size_t>(Method::kHttpOther) + 1);

// Each thread counts by itself, and its counts move to the series when those are collected.
class Metrics {
 public:
  enum class Shed : uint8_t { kQueue, kQuota };

  Metrics();

  // `signs` if the engine was given something to sign.
  void CountCall(Method method, const AuditRecord& call, bool signs, Clock::duration time);
  void CountShed(Shed reason, size_t items);
  void CountBatch(std::string_view backend, size_t items);

  // `key` is empty for a public key that the caller sent. `undone` items reached no back end.
  void CountWork(bool signing, const std::string& key, Algorithm algorithm, size_t undone,
                 const Outcome& outcome);

  [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const;

  // What has happened since this was last called.
  [[nodiscard]] std::vector<std::unique_ptr<Activity>> TakeActivity() const;

 private:
  template <class T>
  using Family = prometheus::Family<T>;
  using Counter = prometheus::Counter;
  using Histogram = prometheus::Histogram;

  struct Observations {
    void Add(double value, const Histogram::BucketBoundaries& bounds);
    void MoveTo(Histogram& series) const;
    std::vector<double> counts;
    double sum = 0;
  };

  struct Tally {
    absl::flat_hash_map<std::pair<Method, absl::StatusCode>, size_t> calls;
    absl::flat_hash_map<Method, Observations> call_times;
    absl::flat_hash_map<std::string_view, Observations> batch_sizes;
    absl::flat_hash_map<std::tuple<bool, std::string, Algorithm, std::string_view>, size_t> work;
    Observations queue_time;
    Observations compute_time;
  };

  struct Shard {
    Activity& activity() {
      return *(since != nullptr ? since : since = std::make_unique<Activity>());
    }

    Tally tally;
    std::unique_ptr<Activity> since;
  };

  void MoveToSeries(const Tally& tally) const;

  prometheus::Registry registry_;
  Family<Counter>& signatures_;
  Family<Counter>& verifications_;
  Family<Counter>& calls_;
  Family<Histogram>& call_times_;
  Family<Histogram>& batch_sizes_;
  Histogram& queue_time_;
  Histogram& compute_time_;
  Counter& failed_items_;
  std::array<Counter*, 2> shed_{};
  Counter* expired_ = nullptr;
  Counter* cancelled_ = nullptr;

  mutable Sharded<Shard> shards_;
  mutable std::mutex collecting_;
};

}  // namespace sigmill::server
