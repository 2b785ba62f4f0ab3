// How to reach a server.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "absl/status/status.h"

namespace sigmill::client {

// Any of them may be empty.
struct CredentialFiles {
  // Whether there are some, and none is such as a pipe.
  [[nodiscard]] bool rereadable() const;

  std::string ca;
  std::string certificate;
  std::string private_key;
  std::string token;
};

struct Options {
  // Sets the three PEMs and the token from `files`.
  absl::Status ReadFiles();

  [[nodiscard]] bool uses_tls() const {
    return tls || !ca.empty() || !certificate.empty() || !server_name.empty();
  }

  // HOST:PORT or unix:PATH. Calls are spread over the healthy ones of several HOST:PORT with commas
  // between them, or of all the addresses of dns:///NAME:PORT.
  std::string address;

  // Each of the others implies it. Without `ca`, the system's authorities count.
  bool tls = false;
  std::string ca;  // these three in PEM
  std::string certificate;
  std::string private_key;
  std::string server_name;  // that the server's certificate must have; by default the first host

  std::string token;
  bool allow_insecure = false;  // a token may leave this machine without TLS

  // It gives up after this long without an answer, not counting a wait that the server asked for.
  std::chrono::milliseconds timeout{60'000};

  // Told why, when calls have been held up for some seconds.
  std::function<void(const std::string&)> on_delay = [](const std::string&) {};

  // What ReadFiles has read. A client reads them again, so that credentials can be rotated.
  CredentialFiles files = {};
};

}  // namespace sigmill::client
