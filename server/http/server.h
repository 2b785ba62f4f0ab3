// An HTTP/1.1 server on Boost.Beast. One serves the API, and another one monitoring.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "server/config/tls_files.h"
#include "server/http/exchange.h"
#include "server/net/listener.h"

namespace sigmill::server {

class HttpServer {
 public:
  struct Options {
    ExchangeFactory exchanges;
    std::string thread_name;
    size_t threads = 1;
    const Latest<TlsMaterial>* tls = nullptr;
    bool asks_for_certificates = false;
    std::optional<std::chrono::seconds> connection_age;  // after which one ends with its next reply
    std::function<bool()> checks_users = [] { return false; };  // for Origin::own_user
  };

  // `listener` must outlive it, and is closed with it. What the options refer to must last until it
  // has drained.
  static std::unique_ptr<HttpServer> Start(Listener& listener, Options options);
  virtual ~HttpServer() = default;

  // Refuses new requests, and waits for those that are open. After `timeout` it hangs up on them.
  virtual void Drain(std::chrono::seconds timeout) = 0;
};

}  // namespace sigmill::server
