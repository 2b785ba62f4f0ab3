// Prints nanoseconds of CPU: what the chain adds to a line which is written alone, what a seal
// takes, and what a signature's prefix takes of the serving thread and of the log's writer. The
// argument is a folder that has keys/seal.v1.pem. It leaves `million` there, a sealed log of that
// many calls.
#include <cstdio>

#include "base/status.h"
#include "bench/service/stopwatch.h"
#include "keys/formats/private_key.h"
#include "keys/formats/public_key.h"
#include "server/audit/chained_file.h"
#include "server/audit/record.h"
#include "server/audit/seal.h"

namespace sigmill::server {
namespace {

double Nanoseconds(int times, absl::FunctionRef<absl::Status()> step) {
  return bench::Nanoseconds(times, [&] {
    if (!step().ok()) std::abort();
  });
}

AuditRecord Typical() {
  AuditRecord record;
  record.method = "Sign";
  record.caller = "ci";
  record.credential = "token:9f86d081";
  record.peer = "ipv4:127.0.0.1:41350";
  record.key = "release";
  return record;
}

// The signatures are far more than the caches hold, as those that come from a GPU are not in them.
std::pair<double, double> PrefixNanoseconds(ChainedFile& file) {
  constexpr size_t kItems = 1024;
  constexpr size_t kBatches = 256;
  const size_t size = SignatureBytes(Algorithm::kMlDsa65);
  const std::vector<uint8_t> signatures(kBatches * kItems * size, 1);
  AuditRecord record = Typical();
  std::string open;
  size_t turn = 0;
  const double serving = Nanoseconds(10'000, [&] {
    const Bytes batch = Bytes(signatures).subspan(turn++ % kBatches * kItems * size, kItems * size);
    record.signature_prefixes = SignaturePrefixes(batch, size);
    open = CallLine(record);
    return absl::OkStatus();
  });
  const double writing = Nanoseconds(10'000, [&] {
    std::string line = open;
    return file.Append({&line, 1}, {});
  });
  return {serving / kItems, writing / kItems};
}

absl::Status WriteMillion(const std::string& path, Sealer& sealer, const KeyPair& pair) {
  ChainedFile file(path, false);
  SIGMILL_RETURN_IF_ERROR(file.Start());
  AuditRecord record = Typical();
  for (int seals = 1; seals <= 100; ++seals) {
    std::vector<std::string> lines;
    while (lines.size() < 10'000) {
      record.signature_prefixes = std::to_string(100'000'000 + file.seq() + lines.size());
      lines.push_back(CallLine(record));
    }
    SIGMILL_RETURN_IF_ERROR(file.Append(lines, {}));
    std::string seal =
        EventLine("seal", std::string(R"("occasion":")") + (seals < 100 ? "time" : "stop") +
                              R"(","kid":")" + keys::Thumbprint(pair.public_key) + '"');
    SIGMILL_RETURN_IF_ERROR(
        file.Append({&seal, 1}, {}, [&](const Link& previous, std::string& open) {
          return sealer.Seal(pair, previous, open);
        }));
  }
  return absl::OkStatus();
}

int Measure(const std::string& folder) {
  const std::string open = CallLine(Typical());
  LogFile plain(folder + "/plain", false);
  ChainedFile chained(folder + "/chained", false);
  if (!plain.Open().ok() || !chained.Start().ok() || !chained.KeepLastLink("").ok()) return 1;
  const double without = Nanoseconds(100'000, [&] {
    const std::string line = open + "}\n";
    std::string_view rest = line;
    return plain.Look() == LogFile::FileState::kIntact ? plain.Append(rest, {})
                                                       : absl::UnknownError("");
  });
  const double with = Nanoseconds(100'000, [&] {
    std::string line = open;
    return chained.Append({&line, 1}, {});
  });
  Sealer sealer = Sealer::Start().value();
  const auto pair = keys::LoadPrivateKey(folder + "/keys/seal.v1.pem").value().pair;
  const double seal = Nanoseconds(1000, [&] {
    std::string line = open;
    return sealer.Seal(*pair, {}, line);
  });
  const auto [serving, writing] = PrefixNanoseconds(chained);
  std::printf("%.0f %.0f %.1f %.1f\n", with - without, seal, serving, writing);
  return WriteMillion(folder + "/million", sealer, *pair).ok() ? 0 : 1;
}

}  // namespace
}  // namespace sigmill::server

int main(int argc, char** argv) { return argc == 2 ? sigmill::server::Measure(argv[1]) : 2; }
