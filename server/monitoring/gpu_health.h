// What NVIDIA's management library, NVML, says of each GPU. It is loaded at run time, and may be
// absent. A call into a wedged driver may never return, so a thread of its own asks.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "host/options.h"

namespace sigmill::server {

// Each is there only if the device tells it.
struct GpuHealth {
  std::optional<double> memory_used_bytes;
  std::optional<double> memory_total_bytes;
  std::optional<double> celsius;
  std::optional<double> watts;
  std::optional<double> watts_limit;
  std::optional<double> corrected_errors;  // of ECC, since the driver was loaded
  std::optional<double> uncorrected_errors;
  std::map<std::string, bool> throttled;  // for "power", "heat" and "hardware"
};

class GpuHealthReader {
 public:
  GpuHealthReader();
  ~GpuHealthReader();  // it does not wait

  // By device. It does not wait, and gives only what is of the last few seconds.
  std::map<std::string, GpuHealth> Latest(std::span<const BackendStatus> devices);

 private:
  struct Shared;
  const std::shared_ptr<Shared> shared_;
};

}  // namespace sigmill::server
