// The checker of audit logs. Nothing that lacks a seal may count as sealed.
#include "absl/strings/str_split.h"
#include "server/audit/checker.h"
#include "server/audit/record.h"
#include "tests/fuzz/target.h"

namespace sigmill::fuzz {
namespace {

struct Indifferent final : server::AuditChecker::Observer {
  void OnFinding(const server::AuditChecker::Finding& /*finding*/) override {}
  void OnSettled(bool sealed) override { Require(!sealed, "no key was given"); }
};

}  // namespace

Target AuditLines() {
  std::string seed;
  server::Link link;
  for (std::string line :
       {server::EventLine("resumed", R"("lost_records":1,"previous":")" + link.hash + '"'),
        server::CallLine({}), server::EventLine("seal", R"("kid":"k","signature":"YQ==")")}) {
    link = link.Close(line);
    seed += line + "\n";
  }
  const auto sealer = std::make_shared<server::Sealer>(*server::Sealer::Start());
  return {{seed, "{\n" + seed}, [sealer](std::string_view input) {
            Indifferent observer;
            const keys::PublicKeys none;
            server::AuditChecker checker(*sealer, none, observer);
            for (const absl::string_view line :
                 absl::StrSplit(absl::string_view(input.data(), input.size()), '\n')) {
              line.empty() ? checker.EndFile() : checker.Add({line.data(), line.size()}, "here");
            }
            checker.End();
            Require(checker.sealed_lines() == 0, "no key was given");
          }};
}

}  // namespace sigmill::fuzz
