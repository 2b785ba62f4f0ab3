#include "tests/simt/grid.h"

#include <algorithm>
#include <bit>
#include <boost/context/detail/fcontext.hpp>
#include <memory>
#include <numeric>
#include <sstream>
#include <utility>
#include <vector>

#include "tests/simt/races.h"
#include "tests/simt/requests.h"

extern "C" {
// Twice the size that a block may use, so that an overrun is recognised as one.
alignas(128) uint4 dynamic_shared_memory[2 * simt::kMaxSharedBytes / sizeof(uint4)];
}

namespace simt {
namespace {

// The bare context switch, since a fiber that is stopped at a violation cannot be unwound.
namespace fcontext = boost::context::detail;

constexpr size_t kStackBytes = size_t{64} * 1024;
constexpr unsigned kWarpSize = 32;

// A lane's registers in a matrix product.
struct Fragments {
  int32_t* c;
  const uint32_t* a;
  const uint32_t* b;
};

struct Thread {
  enum class State : uint8_t { kRunnable, kMeeting, kDone };
  fcontext::fcontext_t context;
  uintptr_t stack;
  unsigned index;
  State state;
  Meeting meeting;
  int line;
  uint32_t value;  // what it brings to the meeting, and then what it takes away
  unsigned source_lane;
  Fragments fragments;
  Trace trace;
  bool has_stored;
};

struct Warp {
  std::span<Thread> lanes;
  uint32_t synced_at = 0;
  WarpRequests requests;
};

// By the layout of mma.m16n8k32's fragments in NVIDIA's PTX ISA.
void MultiplyMatrices(std::span<Thread> lanes) {
  int8_t rows[16][32];
  int8_t columns[8][32];
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    const Fragments& own = lanes[lane].fragments;
    const size_t group = lane / 4;
    const size_t k = lane % 4 * 4;
    for (size_t i = 0; i < 4; ++i)
      std::memcpy(&rows[group + i % 2 * 8][k + i / 2 * 16], &own.a[i], 4);
    for (size_t i = 0; i < 2; ++i) std::memcpy(&columns[group][k + i * 16], &own.b[i], 4);
  }
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    for (size_t i = 0; i < 4; ++i) {
      const int8_t* const row = rows[lane / 4 + i / 2 * 8];
      lanes[lane].fragments.c[i] +=
          std::inner_product(row, row + 32, columns[lane % 4 * 2 + i % 2], 0);
    }
  }
}

class Executor {
 public:
  Executor(const Grid& grid, const DeviceMemory& memory, std::mt19937_64& random,
           const Probes& probes)
      : grid_(grid),
        memory_(memory),
        random_(random),
        counters_(probes.counters),
        trace_(probes.trace),
        on_barrier_(probes.on_barrier) {}

  std::optional<std::string> Run() {
    running = this;
    who_.launched_at = ++clock;
    std::vector<unsigned> order(grid_.blocks);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    for (const unsigned block : order) {
      if (!violation_) RunBlock(block);
    }
    running = nullptr;
    return violation_;
  }

  // The rest of the public methods are called on a fiber.

  [[gnu::always_inline]] void Touch(const void* pointer, unsigned size, Access access,
                                    const void* instruction) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    if (address - thread_->stack < kStackBytes) return Note(instruction, address - thread_->stack);
    if (address % size != 0) Stop("misaligned access");

    const bool shared = shared_.Holds(address, size);
    if (!shared && !global_.Holds(address, size)) {
      if (access == Access::kRead && IsConstant(address, size)) return Note(instruction, address);
      FindGlobal(address, size);
    }
    const Allocation& home = shared ? shared_ : global_;
    Shadow* word = home.shadow + (address - reinterpret_cast<uintptr_t>(home.bytes.data())) / 4;
    thread_->has_stored = thread_->has_stored || (!shared && access != Access::kRead);
    Note(instruction, address - reinterpret_cast<uintptr_t>(home.bytes.data()));
    Accessor who = who_;
    if (shared) who.launched_at = block_started_at_;  // each block has its own shared memory
    for (unsigned done = 0; done < size; done += 4, ++word) {
      if (races_.Races(*word, address % 4, std::min(size, 4U), access, who)) {
        Stop(shared ? "race on shared memory" : "race on global memory");
      }
    }
    if (counters_ != nullptr && shared) warp_->requests.Add(instruction, lane(), address, size);
  }

  [[gnu::always_inline]] void Note(const void* instruction, uintptr_t offset) {
    if (trace_ == nullptr) return;
    uint64_t& hash = thread_->trace.whole;
    for (const uint64_t word : {reinterpret_cast<uintptr_t>(instruction), offset}) {
      hash = std::rotl((hash ^ word) * 0x9E3779B97F4A7C15, 29) + thread_->index;
    }
    if (!thread_->has_stored) thread_->trace.before_first_store = hash;
  }

  uint32_t Meet(Meeting kind, unsigned mask, uint32_t value, unsigned source_lane, int line) {
    Note(nullptr, source_lane);
    if (mask != ~0U) Stop("wrong mask: only whole warps may shuffle, vote or synchronise");
    Thread& self = *thread_;
    self.state = Thread::State::kMeeting;
    self.meeting = kind;
    self.line = line;
    self.value = value;
    self.source_lane = source_lane % kWarpSize;
    Yield();
    return self.value;
  }

  void MatrixMulAdd(const Fragments& fragments) {
    thread_->fragments = fragments;
    Meet(Meeting::kMatrixProduct, ~0U, 0, 0, 0);
  }

  [[nodiscard]] unsigned thread_index() const { return thread_->index; }
  [[nodiscard]] unsigned block_index() const { return block_; }
  [[nodiscard]] const Grid& grid() const { return grid_; }

  static inline thread_local Executor* running = nullptr;

 private:
  [[nodiscard]] int lane() const { return static_cast<int>(thread_->index % kWarpSize); }

  void Yield() { scheduler_ = fcontext::jump_fcontext(scheduler_, nullptr).fctx; }

  void Report(std::string_view what) {
    std::ostringstream text;
    text << what << " (block " << block_ << ", thread " << thread_->index << ")";
    violation_ = text.str();
  }

  [[gnu::cold]] void Stop(std::string_view what) {
    Report(what);
    Yield();  // never to return
  }

  void FindGlobal(uintptr_t address, unsigned size) {
    if (const Allocation* found = memory_.Find(address, size)) {
      if (found->device != grid_.device) Stop("access to another device's memory");
      global_ = *found;
    } else if (address - reinterpret_cast<uintptr_t>(dynamic_shared_memory) <
               sizeof dynamic_shared_memory) {
      Stop("out-of-bounds access to shared memory");
    } else {
      Stop(memory_.IsNear(address) ? "out-of-bounds access to global memory"
                                   : "host pointer in a kernel");
    }
  }

  static void FiberMain(fcontext::transfer_t from) {
    Executor& self = *running;
    self.scheduler_ = from.fctx;
    self.grid_.call.invoke(self.grid_.call);
    self.thread_->state = Thread::State::kDone;
    self.Yield();
  }

  void RunBlock(unsigned block) {
    static const auto stacks =
        std::make_unique_for_overwrite<uint8_t[]>(kMaxBlockThreads * (kStackBytes + 64));
    static std::vector<Shadow> shared_shadow(kMaxSharedBytes / 4);
    block_ = block;
    who_.block_synced_at = block_started_at_ = ++clock;
    shared_ = {{reinterpret_cast<uint8_t*>(dynamic_shared_memory), grid_.shared_bytes},
               grid_.device,
               shared_shadow.data()};
    FillWithGarbage(shared_.bytes, random_);

    std::vector<Thread> threads(grid_.block_threads);
    for (unsigned i = 0; i < threads.size(); ++i) {
      uint8_t* const stack = &stacks[i * (kStackBytes + 64)];  // staggered over the cache's sets
      threads[i].context = fcontext::make_fcontext(stack + kStackBytes, kStackBytes, FiberMain);
      threads[i].stack = reinterpret_cast<uintptr_t>(stack);
      threads[i].index = i;
    }
    std::vector<Warp> warps((threads.size() + kWarpSize - 1) / kWarpSize);
    for (size_t i = 0; i < warps.size(); ++i) {
      const std::span rest = std::span(threads).subspan(i * kWarpSize);
      warps[i].lanes = rest.first(std::min<size_t>(kWarpSize, rest.size()));
    }

    for (unsigned barriers = 0;; ++barriers) {
      std::vector<Warp*> runnable;
      for (Warp& warp : warps) runnable.push_back(&warp);
      while (!runnable.empty() && !violation_) {
        const auto turn = runnable.begin() + static_cast<ptrdiff_t>(random_() % runnable.size());
        if (!RunWarp(**turn)) runnable.erase(turn);
      }
      const Trace stretch = TakeTrace(threads);
      if (violation_ || !PassBlockBarrier(threads)) return;
      if (!on_barrier_) continue;
      const Counters counted = counters_ != nullptr ? std::exchange(*counters_, {}) : Counters();
      on_barrier_({grid_.call, block, barriers, stretch, counted});
    }
  }

  // Since the last barrier of the block.
  Trace TakeTrace(std::span<Thread> threads) {
    Trace stretch;
    if (trace_ == nullptr) return stretch;
    for (Thread& thread : threads) {
      stretch += std::exchange(thread.trace, {});
      thread.has_stored = false;
    }
    *trace_ += stretch;
    return stretch;
  }

  // Runs each lane to its next meeting. Returns whether the warp can go on by itself.
  bool RunWarp(Warp& warp) {
    warp_ = &warp;
    who_.now = clock;
    who_.warp_synced_at = warp.synced_at;
    const uint64_t dice = random_();
    for (unsigned n = 0; n < kWarpSize && !violation_; ++n) {
      const unsigned lane = ((n * (dice | 1) + (dice >> 8)) ^ (dice >> 16)) % kWarpSize;
      if (lane >= warp.lanes.size()) continue;
      thread_ = &warp.lanes[lane];
      who_.thread = block_ * kMaxBlockThreads + thread_->index;
      thread_->context = fcontext::jump_fcontext(thread_->context, nullptr).fctx;
    }
    if (counters_ != nullptr) warp.requests.Flush(*counters_);
    if (violation_) return false;

    const auto in_warp_meeting = [](const Thread& t) {
      return t.state == Thread::State::kMeeting && t.meeting != Meeting::kSyncThreads;
    };
    const auto first = std::ranges::find_if(warp.lanes, in_warp_meeting);
    if (first == warp.lanes.end()) return false;
    if (warp.lanes.size() < kWarpSize || !AllMeet(warp.lanes, *first)) {
      Report("wrong mask: it names a lane that never arrives, line " + std::to_string(first->line));
      return false;
    }

    if (first->meeting == Meeting::kMatrixProduct) MultiplyMatrices(warp.lanes);
    uint32_t brought[kWarpSize];
    uint32_t ballot = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      brought[lane] = warp.lanes[lane].value;
      ballot |= (brought[lane] & 1) << lane;
    }
    for (Thread& thread : warp.lanes) {
      thread.value = thread.meeting == Meeting::kShuffle ? brought[thread.source_lane] : ballot;
    }
    if (first->meeting == Meeting::kSyncWarp) warp.synced_at = ++clock;
    return true;
  }

  // Whether all threads are at the same meeting as `model`. Leaves thread_ at one that is not.
  bool AllMeet(std::span<Thread> threads, const Thread& model) {
    return std::ranges::all_of(threads, [&](Thread& t) {
      thread_ = &t;
      return t.state == model.state && t.meeting == model.meeting && t.line == model.line;
    });
  }

  // Returns false if the block has ended instead.
  bool PassBlockBarrier(std::span<Thread> threads) {
    const auto first = std::ranges::find(threads, Thread::State::kMeeting, &Thread::state);
    if (first == threads.end()) return false;
    if (!AllMeet(threads, *first)) {
      Report("divergent barrier, line " + std::to_string(first->line));
      return false;
    }
    who_.block_synced_at = ++clock;
    return true;
  }

  static inline uint32_t clock = 0;

  const Grid& grid_;
  const DeviceMemory& memory_;
  std::mt19937_64& random_;
  Counters* const counters_;
  Trace* const trace_;
  const BarrierWatcher& on_barrier_;
  RaceDetector races_;
  std::optional<std::string> violation_;
  Allocation shared_;
  Allocation global_;  // the one last used
  Accessor who_{};
  unsigned block_ = 0;
  uint32_t block_started_at_ = 0;
  Warp* warp_ = nullptr;
  Thread* thread_ = nullptr;
  fcontext::fcontext_t scheduler_ = nullptr;
};

// Code that was compiled as a kernel also runs on the host, where nothing is checked.
template <unsigned Size>
[[gnu::always_inline]] inline void Hook(const void* pointer, Access access,
                                        const void* instruction) {
  if (Executor::running != nullptr) Executor::running->Touch(pointer, Size, access, instruction);
}

// A copy of a whole struct, or a call of memcpy or memset.
void HookRange(const void* pointer, size_t size, Access access, const void* instruction) {
  if (Executor::running == nullptr) return;
  const unsigned step = (reinterpret_cast<uintptr_t>(pointer) | size) % 4 == 0 ? 4 : 1;
  for (size_t at = 0; at < size; at += step) {
    Executor::running->Touch(static_cast<const char*>(pointer) + at, step, access, instruction);
  }
}

}  // namespace

std::optional<std::string> RunGrid(const Grid& grid, const DeviceMemory& memory,
                                   std::mt19937_64& random, const Probes& probes) {
  return Executor(grid, memory, random, probes).Run();
}

void CheckAccess(const void* pointer, unsigned size, bool is_store) {
  Executor::running->Touch(pointer, size, is_store ? Access::kWrite : Access::kRead, nullptr);
}

std::span<const uint8_t> SharedMemory() {
  return {reinterpret_cast<const uint8_t*>(dynamic_shared_memory), kMaxSharedBytes};
}

uint32_t Meet(Meeting kind, unsigned mask, uint32_t value, unsigned source_lane, int line) {
  return Executor::running->Meet(kind, mask, value, source_lane, line);
}

uint32_t Atomic(uint32_t* address, uint32_t add, uint32_t bits) {
  Hook<4>(address, Access::kAtomic, __builtin_return_address(0));
  return std::exchange(*address, (*address + add) | bits);
}

void MatrixMulAdd(int32_t* c, const uint32_t* a, const uint32_t* b) {
  Executor::running->MatrixMulAdd({c, a, b});
}

dim3 ThreadIdx() { return dim3(Executor::running->thread_index()); }
dim3 BlockIdx() { return dim3(Executor::running->block_index()); }
dim3 BlockDim() { return dim3(Executor::running->grid().block_threads); }

// Kernels are compiled with -fsanitize=thread, and its calls are renamed to these (CMakeLists.txt).
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
#define SIMT_CALLER __builtin_return_address(0)
#define SIMT_HOOKS(size)                                                               \
  void simt_read##size(const void* at) { Hook<size>(at, Access::kRead, SIMT_CALLER); } \
  void simt_write##size(const void* at) { Hook<size>(at, Access::kWrite, SIMT_CALLER); }
SIMT_HOOKS(1)
SIMT_HOOKS(2)
SIMT_HOOKS(4)
SIMT_HOOKS(8)
SIMT_HOOKS(16)

void simt_init() {}
void simt_block() {
  if (Executor::running != nullptr) Executor::running->Note(SIMT_CALLER, 0);
}
void simt_read_range(const void* at, size_t size) {
  HookRange(at, size, Access::kRead, SIMT_CALLER);
}
void simt_write_range(void* at, size_t size) { HookRange(at, size, Access::kWrite, SIMT_CALLER); }

void* simt_memcpy(void* to, const void* from, size_t size) {
  HookRange(from, size, Access::kRead, SIMT_CALLER);
  HookRange(to, size, Access::kWrite, SIMT_CALLER);
  return std::memcpy(to, from, size);
}
void* simt_memset(void* to, int value, size_t size) {
  HookRange(to, size, Access::kWrite, SIMT_CALLER);
  return std::memset(to, value, size);
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace simt
