#include "cli/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <cstdio>

namespace sigmill::cli {

void Say(const std::string& text) { std::fprintf(stderr, "sigmill: %s\n", text.c_str()); }

void Log(Severity severity, const std::string& text) {
  static const auto logger = [] {
    auto made = spdlog::stderr_color_mt("sigmill");
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn,
                                                   spdlog::level::err};
  logger->log(kLevels[static_cast<int>(severity)], text);
}

}  // namespace sigmill::cli
