// Our back ends and other libraries, behind one interface for the side-by-side benchmark.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mldsa/backend.h"

namespace sigmill::bench {

using Text = std::array<uint8_t, 32>;

// Works under one key, with an empty context, and deterministically, so that outputs can be
// compared. Hedging changes no cost but that of drawing rnd, which is left out for all.
class Contender {
 public:
  enum class Mode : uint8_t {
    kBatch,   // as many at once as the library takes, under a prepared key if it has such a thing
    kSingle,  // the same, one call for each
    kCold,    // one call for each, starting from the encoded key
  };

  virtual ~Contender() = default;
  virtual void GenerateKeys(std::span<const Seed> seeds, uint8_t* public_keys) = 0;
  virtual void Sign(Mode mode, std::span<const Text> texts, uint8_t* signatures) = 0;

  // Returns how many are valid.
  virtual size_t Verify(Mode mode, std::span<const Text> texts, const uint8_t* signatures) = 0;
};

std::unique_ptr<Contender> NewSigmill(std::unique_ptr<CpuBackend> backend, Algorithm algorithm,
                                      const Seed& seed);

using Contenders = std::vector<std::pair<std::string, std::shared_ptr<Contender>>>;

// The other libraries, from the shared libraries in `folder`.
Contenders LoadPeers(const std::string& folder, Algorithm algorithm, const Seed& seed);

}  // namespace sigmill::bench
