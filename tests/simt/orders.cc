// Lets a test inject faults into sigmill-simt from outside. Whenever the file that SIMT_ORDERS
// names exists, the program carries out the word in it, and removes it:
//
//   error, sticky   the next launch fails, for once or for good
//   hang, block     its stream hangs, or the call never returns, until
//   resume
//   flip            a bit changes in the next chunk's first signature
//   reuse           the next chunk's messages all get the same rho'', and so the same y
//   driver          the driver comes; if SIMT_NO_DRIVER is set, there is none before
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <utility>

#include "kernels/pipeline.h"
#include "tests/simt/simt.h"

namespace sigmill::kernels {
namespace {

// After the next run of the kernel, under any parameter set.
void AfterKernel(Kernel<Chunk> Pipeline::* kernel, void (*strike)(const Chunk&)) {
  simt::WatchKernels([=, struck = false](const simt::KernelEvent& event) mutable {
    for (const Algorithm algorithm : kAlgorithms) {
      const Chunk* const chunk = event.As((PipelineFor(algorithm).*kernel).entry);
      if (chunk != nullptr && event.has_run && !std::exchange(struck, true)) strike(*chunk);
    }
    return false;
  });
}

void FlipABit(const Chunk& chunk) { chunk.signatures[99] ^= 4; }

void ReuseY(const Chunk& chunk) {
  for (Seeds& seeds : std::span(chunk.seeds, chunk.messages)) std::ranges::fill(seeds.rho_2, 7);
}

void FailNextLaunch(cudaError_t error) {
  simt::InterceptCalls([error](const simt::Call& call) mutable {
    return call.name == "cudaLaunchKernel" ? std::exchange(error, cudaSuccess) : cudaSuccess;
  });
}

void CarryOut(const std::string& order) {
  if (order == "error") return FailNextLaunch(cudaErrorUnknown);
  if (order == "sticky") return FailNextLaunch(cudaErrorIllegalAddress);
  if (order == "block") return FailNextLaunch(simt::kBlock);
  if (order == "resume") return simt::Resume();
  if (order == "flip") return AfterKernel(&Pipeline::sign, FlipABit);
  if (order == "reuse") return AfterKernel(&Pipeline::crh, ReuseY);
  if (order == "driver") return simt::SetDriver(cudaSuccess);
  if (order != "hang") std::abort();
  simt::WatchKernels([hung = false](const auto&) mutable { return !std::exchange(hung, true); });
}

// NOLINTBEGIN(concurrency-mt-unsafe): before main
const bool kListening = [] {
  if (std::getenv("SIMT_NO_DRIVER") != nullptr) simt::SetDriver(cudaErrorInsufficientDriver);
  const char* const file = std::getenv("SIMT_ORDERS");
  if (file == nullptr) return false;
  sigset_t all;  // the program's signals are not for this thread
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([file] {
    for (std::string order;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
      if (!(std::ifstream(file) >> order)) continue;
      CarryOut(order);
      std::remove(file);
    }
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return true;
}();
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace sigmill::kernels
