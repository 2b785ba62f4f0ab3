// The real server and engine over a back end that costs nothing: its signatures are zeros. It takes
// a key directory, and runs until it is killed.
#include <atomic>
#include <cstdio>
#include <thread>

#include "server/server.h"
#include "server/tuning.h"

namespace sigmill {
namespace {

std::atomic<bool> self_tests_are_over = false;

class NullWorker final : public Worker {
 public:
  explicit NullWorker(std::unique_ptr<Worker> real) : real_(std::move(real)) {}

 private:
  Result<std::unique_ptr<SigningKey>> DoPrepareSigningKey(Algorithm a, Bytes sk) override {
    return real_->PrepareSigningKey(a, sk);
  }
  Result<std::unique_ptr<VerifyingKey>> DoPrepareVerifyingKey(Algorithm a, Bytes pk) override {
    return real_->PrepareVerifyingKey(a, pk);
  }
  Result<> DoSign(Algorithm a, std::span<const SignItem> items) override {
    return self_tests_are_over ? Result<>() : real_->Sign(a, items);
  }
  Result<> DoVerify(Algorithm a, std::span<VerifyItem> items) override {
    return real_->Verify(a, items);
  }

  std::unique_ptr<Worker> real_;
};

class NullBackend final : public CpuBackend {
 public:
  [[nodiscard]] std::string_view name() const override { return "null"; }
  Result<std::unique_ptr<Worker>> NewWorker() override {
    auto worker = real_->NewWorker();
    SIGMILL_TRY(worker);
    return std::make_unique<NullWorker>(*std::move(worker));
  }
  void GenerateKey(Algorithm a, const Seed& xi, uint8_t* pk, uint8_t* sk) const override {
    real_->GenerateKey(a, xi, pk, sk);
  }

 private:
  std::unique_ptr<CpuBackend> real_ = NewBestCpuBackend();
};

}  // namespace
}  // namespace sigmill

int main(int argc, char** argv) {
  using namespace sigmill;
  server::TuneProcess();
  server::Config config;
  config.keys = argc == 2 ? argv[1] : "";
  config.listen = config.http = "127.0.0.1:0";
  config.engine.backend = "portable";
  config.engine.new_cpu_backend = [](std::string_view) { return std::make_unique<NullBackend>(); };
  config.engine.log = [](Severity, const std::string& line) {
    self_tests_are_over = self_tests_are_over || line.starts_with("serving");
    std::fprintf(stderr, "%s\n", line.c_str());
  };
  const auto running = server::Server::Start(config);
  for (; running.ok(); std::this_thread::sleep_for(server::Server::kTick)) (*running)->Tick(false);
  std::fprintf(stderr, "%s\n", running.status().ToString().c_str());
  return 1;
}
