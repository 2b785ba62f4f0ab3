// Prints the nanoseconds of CPU that the chain adds to a line which is written alone, and those
// that a seal takes. The argument is a folder for the logs.
#include <cstdio>

#include "bench/service/stopwatch.h"
#include "keys/formats/private_key.h"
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
  const auto pair = keys::Generate(Algorithm::kMlDsa65).value();
  const double seal = Nanoseconds(1000, [&] {
    std::string line = open;
    return sealer.Seal(*pair, {}, line);
  });
  std::printf("%.0f %.0f\n", with - without, seal);
  return 0;
}

}  // namespace
}  // namespace sigmill::server

int main(int argc, char** argv) { return argc == 2 ? sigmill::server::Measure(argv[1]) : 2; }
