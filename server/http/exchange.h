// Between the HTTP server and those who answer its requests, which are the API and monitoring.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/shared_bytes.h"
#include "server/core/call.h"

namespace sigmill::server {

struct HttpRequest {
  // The first one, or nothing.
  [[nodiscard]] std::string_view Header(const std::string& name) const {
    const auto [first, end] = headers.equal_range(name);
    return first != end ? first->second : std::string_view();
  }

  std::string verb;
  std::string path;
  std::string query;
  std::multimap<std::string, std::string> headers;  // by their names in lower case
  std::string body;
};

struct HttpResponse {
  unsigned status;
  SharedBytes body;
  std::map<std::string, std::string> headers;  // without a Cache-Control, it is not to be stored
};

inline constexpr char kJwksPath[] = "/.well-known/jwks.json";

inline HttpResponse JwksResponse(const State& state) {
  return {200,
          state.jwks.text,
          {{"Content-Type", "application/json"},
           {"X-Content-Type-Options", "nosniff"},
           {"ETag", state.jwks.etag},
           {"Cache-Control", "public, max-age=60"}}};
}

// The thread of a connection.
class HttpExecutor : public Executor {
 public:
  // Runs the call once those that have arrived with it have been read too.
  virtual void Gather(Call::Admitted call) = 0;

 protected:
  ~HttpExecutor() = default;
};

// One request and its response. All of it happens on the executor.
class HttpExchange {
 public:
  using Write = std::function<void(HttpResponse)>;

  virtual ~HttpExchange() = default;

  // Before each part of the body is read, with its size as far as that is known. An error ends the
  // reading.
  virtual absl::Status CheckBodySize(uint64_t body_bytes) = 0;

  // With the body, or with why it was not read. `write` is called once, and keeps this object alive
  // until the response has left.
  virtual void OnBody(absl::StatusOr<std::string> body, Write write) = 0;

  // The client has hung up while it waited for `write`.
  virtual void Cancel() {}
};

// The request lacks its body.
using ExchangeFactory =
    std::function<std::unique_ptr<HttpExchange>(HttpExecutor&, const Origin&, HttpRequest)>;

}  // namespace sigmill::server
