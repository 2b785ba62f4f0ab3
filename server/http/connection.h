// One connection of an HTTP server: its TLS, its limits in bytes and in time, and its requests, one
// after another. Each operation that is under way owns it.
#pragma once

#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/string_body.hpp>

#include "server/http/loop.h"
#include "server/http/server.h"
#include "server/http/tls.h"

namespace sigmill::server {

class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(const HttpServer::Options& options, HttpLoop& loop, Descriptor socket,
                 const TlsContext& tls)
      : options_(options), loop_(loop), stream_(loop.context, std::move(socket), tls) {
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

  template <class Action>
  void At(Clock::time_point time, Action action);
  void ShutAt(Clock::time_point time, int how);  // `how` is shutdown()'s
  void WatchForHangUp();

  void OnHandshake(Failure failure, size_t bytes);
  void AwaitRequest(Clock::duration timeout);
  void OnFirstBytes(Failure failure, size_t bytes);
  void OnHeader(Failure failure, size_t bytes);
  void OnBody(Failure failure, size_t bytes);
  [[nodiscard]] absl::Status StatusOf(Failure failure) const;
  void Finish(const absl::Status& status);
  void Write(HttpResponse response);
  void OnWritten(Failure failure, size_t bytes);
  void Linger(Failure failure, size_t bytes);

  const HttpServer::Options& options_;
  HttpLoop& loop_;
  const Clock::time_point opened_ = Clock::now();
  Origin origin_;
  HttpStream stream_;
  boost::asio::steady_timer timer_{loop_.context};
  bool late_ = false;
  bool idle_ = true;

  boost::beast::flat_buffer buffer_{kBufferBytes};
  std::optional<boost::beast::http::request_parser<Body>> parser_;
  Clock::time_point started_;
  std::unique_ptr<HttpExchange> exchange_;
  bool keep_ = false;  // for another request
  boost::beast::http::response<boost::beast::http::span_body<const char>> reply_;
  SharedBytes reply_body_;
};

}  // namespace sigmill::server
