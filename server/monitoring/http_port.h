// The HTTP port, for monitoring. It answers GET and HEAD on fixed paths, and serves no files.
//
// One thread serves every connection, so those that are idle or slow hold up nobody.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "server/config/tls_files.h"
#include "server/core/state.h"
#include "server/net/host_names.h"
#include "server/net/listener.h"

namespace sigmill::server {

class HttpPort {
 public:
  struct Page {
    Page(unsigned code, std::string text, std::string type = "text/plain; charset=utf-8")
        : status(code),
          body(std::make_shared<const std::string>(std::move(text))),
          content_type(std::move(type)) {}

    unsigned status;
    std::shared_ptr<const std::string> body;
    std::string content_type;
    std::string etag;  // with its quotes
    std::string cache_control = "no-cache";
  };

  struct Route {
    std::function<Page(std::string_view query)> make;
    bool slow = false;  // such pages are made one at a time, on a thread of their own
    bool open = false;  // to those whom `admit` or `hosts` refuses
  };
  using Routes = std::map<std::string, Route, std::less<>>;

  // It is given the request's authorization header, if there is one.
  using Admit = std::function<bool(std::string_view authorization)>;

  // `listener` must outlive it, and is closed with it. `tls` is null for none.
  static std::unique_ptr<HttpPort> Start(Listener& listener, Routes routes, Admit admit,
                                         HostNames hosts, const Latest<TlsMaterial>* tls);
  virtual ~HttpPort() = default;
};

}  // namespace sigmill::server
