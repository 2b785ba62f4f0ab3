// The known answers on the CPU back ends.
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "tests/known_answers/suite.h"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const int status = sigmill::known_answers::Main(arguments, nullptr);
  // Under Bochs this is the kernel's /init, and ends the emulation.
  if (getpid() == 1 && std::filesystem::exists("/in-emulator")) {
    std::fflush(stdout);
    tcdrain(STDOUT_FILENO);
    reboot(RB_POWER_OFF);
  }
  return status;
}
