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
    Item item;
    SIGMILL_ASSIGN_OR_RETURN(const bool read, pairing.Read(item));
    if (!read) return pairing;
    ParseSignatureRecord(item.record_line, jws, item.record).IgnoreError();
    if (item.record.id) pairing.first_with_id_.emplace(*item.record.id, pairing.places_.size());
    pairing.places_.push_back(place);
  }
}

absl::StatusOr<bool> Pairing::Read(Item& item) {
  const bool first = records_.position() == 0;
  SIGMILL_ASSIGN_OR_RETURN(auto line, records_.ReadLineThatIsNotBlank());
  if (!line) return false;
  if (first) SIGMILL_RETURN_IF_ERROR(At(records_.name(), JsonLines::CheckFirstLine(line->text)));
  item.record_line = std::move(line->text);
  item.record_line_number = records_.line_number();
  return true;
}

absl::Status Pairing::Fetch(Item& item) {
  if (by_id_) {
    const auto found = first_with_id_.find(item.id);
    if (found == first_with_id_.end() || !item.fault.ok()) return absl::OkStatus();
    Place& place = places_[found->second];
    if (place.taken_by != 0) {
      item.Fail(
          absl::InvalidArgumentError(absl::StrCat("line ", place.taken_by, " has the same id")));
      return absl::OkStatus();
    }
    place.taken_by = item.line;
    SIGMILL_RETURN_IF_ERROR(records_.Seek(place.position, place.lines_before));
  }
  return Read(item).status();
}

absl::StatusOr<std::optional<Item>> Pairing::NextLeftOver() {
  if (by_id_) {
    while (next_place_ < places_.size() && places_[next_place_].taken_by != 0) ++next_place_;
    if (next_place_ == places_.size()) return std::nullopt;
    const Place& place = places_[next_place_++];
    SIGMILL_RETURN_IF_ERROR(records_.Seek(place.position, place.lines_before));
  }
  Item item;
  SIGMILL_ASSIGN_OR_RETURN(const bool read, Read(item));
  return read ? std::optional(std::move(item)) : std::nullopt;
}

void Pairing::Parse(Item& item) const {
  if (item.record_line_number == 0)
    return item.Fail(absl::NotFoundError("there is no record for it"));
  // Only a line that is too long comes without its text.
  absl::Status read =
      item.record_line.empty()
          ? absl::InvalidArgumentError("it is too long to be a record")
          : ParseSignatureRecord(std::exchange(item.record_line, {}), jws_, item.record);
  if (item.line == 0) {
    read.Update(absl::InvalidArgumentError("the input has no item for this record"));
    item.id = item.record.id.value_or("");
  } else if (item.record.id.value_or(item.id) != item.id) {
    read.Update(absl::InvalidArgumentError("its id is not that of item " + item.id +
                                           "; records pair by position, unless --by-id is given"));
  }
  if (!read.ok())
    item.fault.Update(At(Input::Place(records_.name(), item.record_line_number), read));
}

}  // namespace sigmill::cli
