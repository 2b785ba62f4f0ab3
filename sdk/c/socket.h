// A socket in someone else's process.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "sdk/c/values.h"

namespace sigmill::capi {

// A daemon may close every descriptor and use the numbers again. So this remembers which socket it
// was, and neither uses nor closes a number that has become something else.
class Socket {
 public:
  Socket() = default;
  Socket(Socket&& other) noexcept { *this = std::move(other); }
  Socket& operator=(Socket&& other) noexcept {
    std::swap(number_, other.number_);
    std::swap(identity_, other.identity_);
    return *this;
  }
  ~Socket() {
    if (get() >= 0) close(number_);
  }

  // The first is for this process. A call on it gives up after a moment, with EAGAIN.
  static std::pair<Socket, Socket> Pair(int type) {
    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) {
      throw Failure(SIGMILL_OVER_LIMIT,
                    "cannot open a socket: " + std::generic_category().message(errno));
    }
    constexpr timeval kMoment = {0, 100'000};
    for (const int way : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      setsockopt(ends[0], SOL_SOCKET, way, &kMoment, sizeof kMoment);
    }
    return {Socket(ends[0]), Socket(ends[1])};
  }

  // -1 if it is gone.
  [[nodiscard]] int get() const {
    return number_ >= 0 && IdentityOf(number_) == identity_ ? number_ : -1;
  }

 private:
  using Identity = std::pair<dev_t, ino_t>;

  // It keeps clear of the standard streams, which a host may have closed and yet write to.
  explicit Socket(int number) : number_(number) {
    if (number <= STDERR_FILENO) {
      number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
      close(number);
    }
    identity_ = IdentityOf(number_);
  }

  static Identity IdentityOf(int number) {
    struct stat status = {};
    fstat(number, &status);
    return {status.st_dev, status.st_ino};
  }

  int number_ = -1;
  Identity identity_;
};

}  // namespace sigmill::capi
