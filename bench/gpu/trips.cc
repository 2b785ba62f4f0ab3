// Signs and verifies one full chunk on the simulator, and prints its counters as JSON for model.py.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "bench/gpu/ntt_reject.h"
#include "cpu_fallback/cpu_backends.h"
#include "host/cuda/gpu.h"
#include "mldsa/key.h"
#include "tests/known_answers/suite.h"
#include "tests/simt/simt.h"

namespace sigmill::bench {
namespace {

using known_answers::Must;

void PrintKernels(const char* title, std::initializer_list<kernels::Kernel<kernels::Batch>> list) {
  auto all = simt::TakeCounters();
  std::printf(R"(, "%s": [)", title);
  for (const auto& kernel : list) {
    const simt::Counters& c = all[reinterpret_cast<void (*)()>(kernel.entry)];
    std::printf(R"(%s{"name": "%s", "block_threads": %d, "shared_bytes": %zu, "trips": [[%zu])",
                &kernel == list.begin() ? "" : ", ", kernel.name, kernel.block_threads,
                kernel.shared_bytes, c.warps);
    for (const std::vector<uint64_t>& warps : std::span(c.trips).subspan(1)) {
      std::printf(", [");
      for (size_t n = 0; n < warps.size(); ++n) std::printf("%s%zu", n == 0 ? "" : ", ", warps[n]);
      std::printf("]");
    }
    std::printf(R"(], "requests": %zu, "sectors": %zu, "wavefronts": %zu, "bank_conflicts": %zu, )"
                R"("idle_lanes": %zu})",
                c.global_requests + c.shared_requests, c.sectors, c.wavefronts, c.bank_conflicts,
                c.idle_lanes);
  }
  std::printf("]");
}

// Every size of the pools and the policy grows with the number of SMs, so a small device wastes the
// same share of attempts as a large one, given the same limit on speculation.
void Run(Algorithm algorithm, int sms, bool rival) {
  simt::Reset({.sms = sms, .memory_bytes = size_t{80} << 30, .count = true});
  const auto gpu =
      Must(cuda::OpenDevice(0, {.max_width = kernels::kWarp,
                                .pipeline = rival ? kernels::PipelineWithNttReject : nullptr}));
  const auto worker = Must(gpu->NewWorker());
  const auto pair = KeyPair::FromSeed(*NewBestCpuBackend(), algorithm, {});
  const auto signing_key = Must(worker->PrepareSigningKey(algorithm, pair->private_key));
  const auto verifying_key = Must(worker->PrepareVerifyingKey(algorithm, pair->public_key.bytes));

  const size_t size = SignatureBytes(algorithm);
  std::vector<Seed> texts(gpu->chunk());
  std::vector<uint8_t> signatures(texts.size() * size);
  std::vector<SignItem> to_sign;
  std::vector<VerifyItem> to_verify;
  Shake128 source;
  for (size_t i = 0; i < texts.size(); ++i) {
    source.Squeeze(texts[i]);
    const Message message = Message::Pure(texts[i]);
    to_sign.push_back({signing_key.get(), message, texts[i].data(), &signatures[i * size]});
    to_verify.push_back({verifying_key.get(), message, {&signatures[i * size], size}});
  }

  const kernels::Pipeline p = gpu->options().pipeline(algorithm);
  std::printf(R"({"messages": %zu)", texts.size());
  Must(worker->Sign(algorithm, to_sign));
  PrintKernels("sign", {p.crh, p.schedule, p.expand_mask, p.compute_w, p.sample_in_ball, p.reject,
                        p.retire});
  Must(worker->Verify(algorithm, to_verify));
  known_answers::Require(std::ranges::all_of(to_verify, &VerifyItem::valid), "invalid signature");
  PrintKernels("verify", {p.crh, p.read_challenge, p.recover_w, p.compare_challenge});
  std::printf("}\n");
}

}  // namespace
}  // namespace sigmill::bench

int main(int argc, char** argv) {
  const auto algorithm = sigmill::AlgorithmNamed(argc == 4 ? argv[1] : "");
  if (!algorithm) {
    std::fputs("usage: sigmill-trips ML-DSA-65 SMS dpstpm|ntt\n", stderr);
    return 2;
  }
  sigmill::bench::Run(*algorithm, std::stoi(argv[2]), std::string(argv[3]) == "ntt");
}
