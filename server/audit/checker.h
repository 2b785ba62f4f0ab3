// Checks an audit log's chain and seals, line by line and in constant memory.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "base/json.h"
#include "keys/formats/public_key.h"
#include "server/audit/seal.h"

namespace sigmill::server {

class AuditChecker {
 public:
  struct Finding {
    enum class Kind : uint8_t {
      kGap,        // where the given files begin and end
      kHole,       // between two of them
      kLost,       // records are missing, or may be
      kUnchecked,  // lines that nothing vouches for
      kTampering,  // after which nothing more is checked
    };
    Kind kind;
    std::string text;
  };

  class Observer {
   public:
    virtual void OnFinding(const Finding& finding) = 0;

    // A line that follows the one before. Only a later seal shows that it is the server's.
    virtual void OnLine(std::string_view /*line*/, const JsonObject& /*members*/,
                        const std::string& /*place*/) {}

    // A seal has covered the lines since the last such call, or else none will.
    virtual void OnSettled(bool /*sealed*/) {}

   protected:
    ~Observer() = default;
  };

  AuditChecker(Sealer& sealer, const keys::PublicKeys& keys, Observer& observer);

  // Whether a file that starts with this line goes on where the last one has ended.
  [[nodiscard]] bool IsContinuedBy(std::string_view line) const;

  // For a chain that was checked apart: what is amiss if it is the later part of this one. Nothing
  // if it cannot be that. Replicas' logs overlap in time, so they are not taken for one.
  [[nodiscard]] std::optional<Finding> GapBefore(const AuditChecker& later) const;

  // The lines of each file in turn, without their endings. `place` names a line in findings.
  // EndFile goes between two files.
  void Add(std::string_view line, const std::string& place);
  void EndFile();

  // `now` is given for a log that is still being written. Its last moments need no seal yet.
  void End(std::optional<absl::Time> now = std::nullopt);

  [[nodiscard]] uint64_t first_seq() const { return first_seq_; }
  [[nodiscard]] uint64_t sealed_lines() const { return sealed_lines_; }
  [[nodiscard]] uint64_t seals() const { return seals_; }
  [[nodiscard]] const std::string& last_seal() const { return last_seal_; }  // in words

 private:
  // Lines in a row.
  struct LineRange {
    void Add(const std::string& place);
    [[nodiscard]] std::string Text() const;

    uint64_t lines = 0;
    std::string first = {};
    std::string last = {};
  };

  // The first line that does not follow. What became of it shows only from the lines after it.
  struct Break {
    std::string place;
    uint64_t seq = 0;                       // 0 if it has none
    std::optional<uint64_t> next_seq = {};  // of the line after it
    std::string found_later = {};           // the place of the record that was due
  };

  void AddCopy(const JsonObject& members, const std::string& place);
  void AddTruncation(const Link& link, std::string_view line, const JsonObject& members,
                     const std::string& place);
  void AddLoose(std::string_view line, const std::string& place);
  bool TakeAnchor(const Link& link, const JsonObject& members, const std::string& place);
  void Accept(std::string_view line, const JsonObject& members, const std::string& place);
  void CheckSeal(std::string_view line, const JsonObject& members, const std::string& place);
  void Tell(Finding::Kind kind, std::string text) { observer_.OnFinding({kind, std::move(text)}); }
  void TellUnchained();
  void TellUnsealed(const std::string& why, Finding::Kind kind = Finding::Kind::kUnchecked);
  void TellTorn(Finding::Kind kind);
  [[nodiscard]] bool EndsInPartOfALine() const;
  [[nodiscard]] std::string Explain(const Break& fault) const;

  Sealer& sealer_;
  std::map<std::string, std::shared_ptr<const PublicKey>, std::less<>> keys_;  // by kid
  Observer& observer_;

  std::optional<Link> last_;
  LineRange loose_;         // without a link, since then
  std::string loose_text_;  // while it is short enough to be torn lines
  LineRange unsealed_;
  absl::Time unsealed_from_ = absl::InfiniteFuture();
  absl::Time unsealed_to_ = absl::InfinitePast();
  bool running_ = false;  // the last line is no seal of a stop
  bool stopped_ = false;  // the last seal is one
  std::optional<Break> break_;
  bool given_up_ = false;
  int depth_ = 0;  // in copies
  uint64_t sealed_lines_ = 0;
  uint64_t seals_ = 0;
  std::string last_seal_;
  uint64_t first_seq_ = 0;
  std::string first_place_;
  uint64_t sealed_seq_ = 0;
  absl::Time first_sealed_at_ = absl::InfiniteFuture();
  absl::Time last_sealed_at_ = absl::InfiniteFuture();
};

}  // namespace sigmill::server
