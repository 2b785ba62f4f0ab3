// Finds two accesses to the same byte, one of them a write, that no barrier orders.
//
// A clock ticks at each launch and each barrier. An earlier access is ordered before the current
// one if it belongs to an earlier launch, or to the same thread, or if its warp or block has passed
// a barrier since. Shuffles and votes order nothing, as in CUDA.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>

namespace simt {

enum class Access : uint8_t { kRead, kWrite, kAtomic };

// Who is accessing, and what they are known to come after.
struct Accessor {
  uint32_t thread;  // block * 1024 + the thread within it
  uint32_t now;
  uint32_t launched_at;
  uint32_t block_synced_at;
  uint32_t warp_synced_at;
};

// The history of one word, or of one byte. Zeroed memory is an empty history.
struct Shadow {
  struct Record {
    uint32_t time;
    uint32_t thread : 28;
    uint32_t scope : 2;   // several accesses: of one thread, warp, block or grid
    uint32_t atomic : 1;  // in `write`
    uint32_t split : 1;   // in `read`: the word's bytes have histories of their own
  };
  Record write;
  Record read;
};

class RaceDetector {
 public:
  // Records an aligned access within one word. Returns whether it races.
  bool Races(Shadow& word, unsigned first_byte, unsigned size, Access access, const Accessor& who) {
    if (word.read.split != 0 && word.read.time < who.launched_at) word = {};
    if (size == 4 && word.read.split == 0) return Races(word, access, who);

    std::array<Shadow, 4>& bytes = bytes_[&word];
    if (word.read.split == 0) bytes.fill(word);
    word.read = {.time = who.now, .thread = 0, .scope = 0, .atomic = 0, .split = 1};
    bool races = false;
    for (unsigned i = first_byte; i < first_byte + size; ++i) races |= Races(bytes[i], access, who);
    return races;
  }

 private:
  enum Scope : uint8_t { kThread, kWarp, kBlock, kGrid };

  static Scope Common(const Shadow::Record& earlier, const Accessor& who) {
    const uint32_t differ = earlier.thread ^ who.thread;
    const Scope scope = differ == 0     ? kThread
                        : differ < 32   ? kWarp
                        : differ < 1024 ? kBlock
                                        : kGrid;
    return scope > earlier.scope ? scope : static_cast<Scope>(earlier.scope);
  }

  static bool Ordered(const Shadow::Record& earlier, const Accessor& who) {
    if (earlier.time < who.launched_at) return true;
    const Scope scope = Common(earlier, who);
    return scope == kThread || (scope == kWarp && earlier.time < who.warp_synced_at) ||
           (scope <= kBlock && earlier.time < who.block_synced_at);
  }

  static bool Races(Shadow& shadow, Access access, const Accessor& who) {
    const bool atomic = access == Access::kAtomic;
    if (!Ordered(shadow.write, who) && !(atomic && shadow.write.atomic != 0)) return true;
    if (access != Access::kRead && !Ordered(shadow.read, who)) return true;
    // Reads, and atomics, that are not ordered among themselves merge into one wider record.
    Shadow::Record& record = access == Access::kRead ? shadow.read : shadow.write;
    const Scope scope = Ordered(record, who) ? kThread : Common(record, who);
    record = {who.now, who.thread & 0xFFFFFFF, scope & 3U, atomic, 0};
    return false;
  }

  std::unordered_map<const Shadow*, std::array<Shadow, 4>> bytes_;
};

}  // namespace simt
