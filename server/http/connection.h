// One connection of the HTTP port: its TLS, its limits in bytes and in time, and its requests, one
// after another. Each operation that is under way owns it.
#pragma once

#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "server/http/loop.h"
#include "server/http/tls.h"
#include "server/net/host_names.h"

namespace sigmill::server {

class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  // After `end`, it closes with its next reply.
  HttpConnection(Core& core, const HostNames& hosts, HttpLoop& loop, Descriptor socket,
                 const TlsContext& tls, Clock::time_point end)
      : core_(core),
        hosts_(hosts),
        loop_(loop),
        end_(end),
        stream_(loop.context, std::move(socket), tls) {
    loop_.connections.insert(this);
  }
  ~HttpConnection() { loop_.connections.erase(this); }

  void Start();
  void CloseIfIdle();

 private:
  using Failure = boost::system::error_code;
  using Body = boost::beast::http::string_body;
  using Step = void (HttpConnection::*)(Failure, size_t);

  static constexpr size_t kBufferBytes = size_t{64} << 10;

  // A handler of one type for all steps, so that each operation is compiled once.
  struct Next {
    void operator()(Failure failure, size_t bytes = 0) const { ((*self).*step)(failure, bytes); }
    std::shared_ptr<HttpConnection> self;
    Step step;
  };
  Next Then(Step step) { return {shared_from_this(), step}; }

  // `how` is shutdown()'s.
  void ShutAt(Clock::time_point time, int how);

  void OnHandshake(Failure failure, size_t bytes);
  void AwaitRequest(Clock::duration patience);
  void OnFirstBytes(Failure failure, size_t bytes);
  void OnHeader(Failure failure, size_t bytes);
  void OnBody(Failure failure, size_t bytes);
  [[nodiscard]] absl::Status StatusOf(Failure failure) const;
  void Finish(const absl::Status& status);
  void Write(HttpReply reply);
  void OnWritten(Failure failure, size_t bytes);
  void Linger(Failure failure, size_t bytes);

  Core& core_;
  const HostNames& hosts_;
  HttpLoop& loop_;
  const Clock::time_point end_;
  Origin origin_;
  HttpStream stream_;
  boost::asio::steady_timer timer_{loop_.context};
  bool late_ = false;
  bool idle_ = true;

  boost::beast::flat_buffer buffer_{kBufferBytes};
  std::optional<boost::beast::http::request_parser<Body>> parser_;
  Clock::time_point started_;
  std::optional<HttpExchange> exchange_;
  bool keep_ = false;  // for another request
  boost::beast::http::response<Body> reply_;
};

}  // namespace sigmill::server
