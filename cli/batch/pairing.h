// Finds each line's record in the file of --signatures.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "cli/batch/entry.h"

namespace sigmill::cli {

class Pairing {
 public:
  static Pairing ByPosition(Input records, bool jws) { return {std::move(records), jws}; }

  // It reads the file twice, so that it needs to hold only the ids.
  static absl::StatusOr<Pairing> ById(Input records, bool jws);

  [[nodiscard]] bool by_id() const { return by_id_; }

  // Gives the item its record's line, if it has one. An error is one that ends all reading.
  absl::Status Fetch(Item& item);

  // After the last entry: each record that none has taken, as an item without a line of its own.
  absl::StatusOr<std::optional<Item>> NextLeftOver();

  // After either of those, and on any thread. It gives the item its record, or a fault.
  void Parse(Item& item) const;

 private:
  struct Place {
    uint64_t position;
    size_t lines_before;
    size_t taken_by = 0;  // a line of the input
  };

  Pairing(Input records, bool jws) : records_(std::move(records)), jws_(jws) {}

  absl::StatusOr<bool> Read(Item& item);  // false at the end

  Input records_;
  bool jws_;
  bool by_id_ = false;
  std::vector<Place> places_;
  std::unordered_map<std::string, size_t> first_with_id_;  // an index of places_
  size_t next_place_ = 0;                                  // that may be left over
};

}  // namespace sigmill::cli
