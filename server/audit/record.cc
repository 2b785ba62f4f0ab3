#include "server/audit/record.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/json.h"
#include "base/text.h"

namespace sigmill::server {
namespace {

std::string StartOfLine() { return R"({"time":)" + JsonTime(absl::Now()); }

}  // namespace

std::string SignaturePrefixes(Bytes signatures, size_t signature_bytes) {
  const size_t count = signatures.size() / signature_bytes;
  std::string prefixes(count * kSignaturePrefixBytes, 0);
  for (size_t i = 0; i < count; ++i) {
    constexpr size_t kAhead = 16;  // each is on a page of its own
    __builtin_prefetch(&signatures[std::min(i + kAhead, count - 1) * signature_bytes]);
    std::copy_n(&signatures[i * signature_bytes], kSignaturePrefixBytes,
                &prefixes[i * kSignaturePrefixBytes]);
  }
  return prefixes;
}

std::string JsonTime(absl::Time time) {
  return absl::FormatTime(R"("%Y-%m-%dT%H:%M:%E6SZ")", time, absl::UTCTimeZone());
}

std::string CallLine(const AuditRecord& record) {
  std::string line = StartOfLine();
  const auto text = [&](const char* name, std::string_view value) {
    absl::StrAppend(&line, ",\"", name, "\":", value.empty() ? "null" : JsonString(value));
  };
  text("method", record.method);
  text("caller", record.caller.value_or(""));
  if (!record.credential.empty()) text("credential", record.credential);
  text("peer", record.peer);
  text("key", record.key);
  absl::StrAppend(&line, R"(,"key_version":)", record.key_version, R"(,"count":)", record.count,
                  R"(,"failed":)", record.failed);
  if (record.mu != 0) absl::StrAppend(&line, R"(,"mu":)", record.mu);
  if (record.deterministic) line += R"(,"deterministic":true)";
  if (record.change != nullptr) text("change", record.change);
  if (record.withdrawn) line += R"(,"withdrawn":true)";
  text("outcome", absl::StatusCodeToString(record.outcome.code()));
  if (!record.outcome.ok()) text("error", std::string(record.outcome.message()));
  if (record.failed != 0) {
    text("item_error",
         record.first_item_fault.ToString(absl::StatusToStringMode::kWithNoExtraData));
  }
  for (const auto& digest : record.digests) {
    absl::StrAppend(&line, &digest == record.digests.data() ? R"(,"digests":[)" : ",",
                    digest ? "\"" + Hex(*digest) + "\"" : "null");
  }
  if (!record.digests.empty()) line += ']';
  if (!record.signature_prefixes.empty() && (record.outcome.ok() || record.withdrawn)) {
    constexpr size_t kRoomForTheChain = 160;
    line.reserve(line.size() + record.signature_prefixes.size() / 3 * 4 + kRoomForTheChain);
    line += R"(,"signature_prefixes":")";
    AppendBase64(AsBytes(record.signature_prefixes), line);
    line += '"';
  }
  return line;
}

std::string ChangeLine(const AuditRecord& record, const char* change) {
  const auto text = [](std::string_view value) {
    return value.empty() ? "null" : JsonString(value);
  };
  return EventLine("changing", absl::StrCat(R"("change":)", text(change), R"(,"caller":)",
                                            text(record.caller.value_or("")), R"(,"peer":)",
                                            text(record.peer), R"(,"key":)", text(record.key),
                                            R"(,"key_version":)", record.key_version));
}

std::string EventLine(const char* event, const std::string& members) {
  return absl::StrCat(StartOfLine(), R"(,"event":")", event, members.empty() ? "\"" : "\",",
                      members);
}

}  // namespace sigmill::server
