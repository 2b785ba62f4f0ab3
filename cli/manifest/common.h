// What signing and verifying a manifest share.
#pragma once

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "cli/batch/chunks.h"
#include "cli/manifest/tree.h"

namespace sigmill::cli {

inline constexpr size_t kMaxManifestBytes = size_t{1} << 30;

inline bool IsEnvelope(std::string_view manifest) {
  return Trimmed(WithoutBom(manifest)).starts_with('{');
}

inline absl::StatusOr<std::string> ReadManifest(const std::string& path) {
  SIGMILL_ASSIGN_OR_RETURN(Input input, Input::Open(path));
  std::string text;
  const uint64_t size = input.size().value_or(0);
  if (size <= kMaxManifestBytes) {
    text.reserve(size);
    SIGMILL_RETURN_IF_ERROR(input.ReadPast(kMaxManifestBytes, text));
  }
  if (std::max<uint64_t>(size, text.size()) <= kMaxManifestBytes) return text;
  return absl::InvalidArgumentError(path + " is over 1 GiB, which is the most for a manifest");
}

inline void CountFile(Tally& tally, const std::string& id, const absl::Status& fault) {
  Entry entry;
  entry.id = id;
  entry.fault = fault;
  entry.unreadable = !fault.ok() && !absl::IsInvalidArgument(fault);
  tally.Count(entry, fault.ok());
}

inline absl::StatusOr<Exit> Conclude(const Tally& tally, const std::string& summary,
                                     ErrorReporter errors = {}) {
  SIGMILL_RETURN_IF_ERROR(Print(tally.output));
  errors.Add(tally);
  errors.Finish();
  Say(summary);
  return tally.exit;
}

inline std::string AndExcluded(const Tree& tree) {
  return tree.excluded == 0 ? "" : absl::StrCat(tree.excluded, " excluded, ");
}

}  // namespace sigmill::cli
