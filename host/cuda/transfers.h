// The copies of a chunk's signatures between the device, where they lie end to end, and the host.
// Neighbours in pinned memory share one copy. All others pass through a pinned staging area.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <vector>

#include "mldsa/params.h"
#include "mldsa/secret.h"

namespace sigmill::cuda {

inline bool Contains(Bytes memory, const uint8_t* place) {
  return !std::less()(place, memory.data()) && std::less()(place, memory.data() + memory.size());
}

class Transfers {
 public:
  void Bind(MutableBytes staging) { staging_ = staging; }
  void UseDirectly(Bytes pinned) { pinned_ = pinned; }

  [[nodiscard]] bool HasRoom(size_t size) const { return staged_ + size <= staging_.size(); }

  // For a signature that is to come down.
  void AddDestination(uint8_t* to, size_t size) {
    if (Contains(pinned_, to)) return Append({to, size});
    destinations_.push_back(to);
    Append(Stage(size));
  }

  // For one that is to go up. Zeros go in the place of one that has another size.
  void AddSource(Bytes from, size_t size) {
    const bool fits = from.size() == size;
    if (fits && Contains(pinned_, from.data())) {
      return Append({const_cast<uint8_t*>(from.data()), size});
    }
    const MutableBytes staged = Stage(size);
    fits ? std::memcpy(staged.data(), from.data(), size) : std::memset(staged.data(), 0, size);
    Append(staged);
  }

  // The host's side of each copy, in the order of the device's.
  [[nodiscard]] std::span<const MutableBytes> runs() const { return runs_; }

  // Once the device has done: takes what is staged to its destinations, and starts afresh.
  void Finish(size_t size) {
    for (size_t i = 0; i < destinations_.size(); ++i) {
      std::memcpy(destinations_[i], &staging_[i * size], size);
    }
    Wipe(staging_.data(), staged_);
    staged_ = 0;
    destinations_.clear();
    runs_.clear();
  }

 private:
  MutableBytes Stage(size_t size) { return staging_.subspan((staged_ += size) - size, size); }

  void Append(MutableBytes place) {
    if (runs_.empty() || runs_.back().data() + runs_.back().size() != place.data()) {
      return runs_.push_back(place);
    }
    runs_.back() = {runs_.back().data(), runs_.back().size() + place.size()};
  }

  Bytes pinned_;
  MutableBytes staging_;
  size_t staged_ = 0;
  std::vector<uint8_t*> destinations_;
  std::vector<MutableBytes> runs_;
};

}  // namespace sigmill::cuda
