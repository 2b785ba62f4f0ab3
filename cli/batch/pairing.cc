#include "cli/batch/pairing.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cli/batch/json_lines.h"
#include "cli/batch/records.h"

namespace sigmill::cli {

absl::StatusOr<Pairing> Pairing::ById(Input records, bool jws) {
  if (!records.size()) {
    return absl::InvalidArgumentError("to pair by id, --signatures must be a file, not a pipe");
  }
  Pairing pairing(std::move(records), jws);
  pairing.by_id_ = true;
  while (true) {
    const Place place = {pairing.records_.position(), pairing.records_.line_number()};
    Claim claim;
    SIGMILL_ASSIGN_OR_RETURN(const bool read, pairing.Read(claim));
    if (!read) return pairing;
    ParseSignatureRecord(claim.record_line, jws, claim.record).IgnoreError();
    if (claim.record.id) pairing.first_with_id_.emplace(*claim.record.id, pairing.places_.size());
    pairing.places_.push_back(place);
  }
}

absl::StatusOr<bool> Pairing::Read(Claim& claim) {
  const bool first = records_.position() == 0;
  SIGMILL_ASSIGN_OR_RETURN(auto line, records_.ReadLineThatIsNotBlank());
  if (!line) return false;
  if (first) SIGMILL_RETURN_IF_ERROR(At(records_.name(), JsonLines::CheckFirstLine(line->text)));
  claim.record_line = std::move(line->text);
  claim.record_line_number = records_.line_number();
  return true;
}

absl::Status Pairing::Fetch(Claim& claim) {
  if (by_id_) {
    const auto found = first_with_id_.find(claim.id);
    if (found == first_with_id_.end() || !claim.fault.ok()) return absl::OkStatus();
    Place& place = places_[found->second];
    if (place.taken_by != 0) {
      claim.Fail(
          absl::InvalidArgumentError(absl::StrCat("line ", place.taken_by, " has the same id")));
      return absl::OkStatus();
    }
    place.taken_by = claim.line;
    SIGMILL_RETURN_IF_ERROR(records_.Seek(place.position, place.lines_before));
  }
  return Read(claim).status();
}

absl::StatusOr<std::optional<Claim>> Pairing::NextLeftOver() {
  if (by_id_) {
    while (next_place_ < places_.size() && places_[next_place_].taken_by != 0) ++next_place_;
    if (next_place_ == places_.size()) return std::nullopt;
    const Place& place = places_[next_place_++];
    SIGMILL_RETURN_IF_ERROR(records_.Seek(place.position, place.lines_before));
  }
  Claim claim;
  SIGMILL_ASSIGN_OR_RETURN(const bool read, Read(claim));
  return read ? std::optional(std::move(claim)) : std::nullopt;
}

void Pairing::Parse(Claim& claim) const {
  if (claim.record_line_number == 0)
    return claim.Fail(absl::NotFoundError("there is no record for it"));
  // Only a line that is too long comes without its text.
  absl::Status read =
      claim.record_line.empty()
          ? absl::InvalidArgumentError("it is too long to be a record")
          : ParseSignatureRecord(std::exchange(claim.record_line, {}), jws_, claim.record);
  if (claim.line == 0) {
    read.Update(absl::InvalidArgumentError("the input has no item for this record"));
    claim.id = claim.record.id.value_or("");
  } else if (claim.record.id.value_or(claim.id) != claim.id) {
    read.Update(absl::InvalidArgumentError("its id is not that of item " + claim.id +
                                           "; records pair by position, unless --by-id is given"));
  }
  if (!read.ok())
    claim.fault.Update(At(Input::Place(records_.name(), claim.record_line_number), read));
}

}  // namespace sigmill::cli
