#include "server/monitoring/gpu_health.h"

#include <dlfcn.h>

#include <mutex>
#include <thread>

#include "base/thread_name.h"
#include "host/request.h"

namespace sigmill::server {
namespace {

using namespace std::chrono_literals;

// NVML's functions all return 0 for success.
template <class... Arguments>
bool Ask(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr && function(arguments...) == 0;
}

std::optional<GpuHealth> HealthOf(void* library, const std::string& bus_id) {
  void* device = nullptr;
  if (!Ask(library, "nvmlDeviceGetHandleByPciBusId_v2", bus_id.c_str(), &device))
    return std::nullopt;
  const auto read = [&](const char* name, auto value, double unit, auto... choices) {
    return Ask(library, name, device, choices..., &value)
               ? std::optional(static_cast<double>(value) * unit)
               : std::nullopt;
  };
  GpuHealth health;
  struct {
    uint64_t total, free, used;
  } memory = {};
  if (Ask(library, "nvmlDeviceGetMemoryInfo", device, &memory)) {
    health.memory_used_bytes = static_cast<double>(memory.used);
    health.memory_total_bytes = static_cast<double>(memory.total);
  }
  constexpr int kDie = 0;
  constexpr int kCorrected = 0;
  constexpr int kUncorrected = 1;
  constexpr int kVolatile = 0;
  health.celsius = read("nvmlDeviceGetTemperature", uint32_t{}, 1, kDie);
  health.watts = read("nvmlDeviceGetPowerUsage", uint32_t{}, 1e-3);
  health.watts_limit = read("nvmlDeviceGetEnforcedPowerLimit", uint32_t{}, 1e-3);
  health.corrected_errors =
      read("nvmlDeviceGetTotalEccErrors", uint64_t{}, 1, kCorrected, kVolatile);
  health.uncorrected_errors =
      read("nvmlDeviceGetTotalEccErrors", uint64_t{}, 1, kUncorrected, kVolatile);
  if (uint64_t reasons = 0;
      Ask(library, "nvmlDeviceGetCurrentClocksEventReasons", device, &reasons)) {
    constexpr uint64_t kPowerCapOrBrake = 0x04 | 0x80;
    constexpr uint64_t kThermal = 0x20 | 0x40;
    constexpr uint64_t kHardwareSlowdown = 0x08;
    health.throttled = {{"power", (reasons & kPowerCapOrBrake) != 0},
                        {"heat", (reasons & kThermal) != 0},
                        {"hardware", (reasons & kHardwareSlowdown) != 0}};
  }
  return health;
}

}  // namespace

struct GpuHealthReader::Shared {
  void Run();

  std::mutex mutex;
  std::map<std::string, std::string> bus_ids;  // by device; the thread starts with the first
  std::map<std::string, GpuHealth> latest;
  Clock::time_point read_at;
  std::atomic<bool> stopped = false;
};

void GpuHealthReader::Shared::Run() {
  NameThisThread("gpu-health");
  void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  for (bool ready = false; library != nullptr && !stopped; std::this_thread::sleep_for(1s)) {
    ready = ready || Ask(library, "nvmlInit_v2");
    if (!ready) continue;
    std::unique_lock lock(mutex);
    const std::map<std::string, std::string> wanted = bus_ids;
    lock.unlock();
    std::map<std::string, GpuHealth> found;
    for (const auto& [device, bus_id] : wanted) {
      if (const auto health = HealthOf(library, bus_id)) found[device] = *health;
    }
    lock.lock();
    latest = std::move(found);
    read_at = Clock::now();
  }
}

GpuHealthReader::GpuHealthReader() : shared_(std::make_shared<Shared>()) {}

GpuHealthReader::~GpuHealthReader() { shared_->stopped = true; }

std::map<std::string, GpuHealth> GpuHealthReader::Latest(std::span<const BackendStatus> devices) {
  const std::lock_guard lock(shared_->mutex);
  for (const BackendStatus& device : devices) {
    if (device.bus_id.empty()) continue;
    if (shared_->bus_ids.empty()) std::thread(&Shared::Run, shared_).detach();
    shared_->bus_ids[device.device] = device.bus_id;
  }
  if (Clock::now() > shared_->read_at + 5s) return {};
  return shared_->latest;
}

}  // namespace sigmill::server
