#include "server/http/connection.h"

#include <poll.h>

#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/cause.h"
#include "server/net/peer_user.h"

namespace sigmill::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;

constexpr uint32_t kHeaderBytes = 16 << 10;
constexpr size_t kSmallRead = 4096;
constexpr auto kGrace = 5s;  // for a handshake, for a header, and for a body before its rate counts
constexpr auto kIdleTime = 75s;  // longer than the usual proxies keep theirs
constexpr auto kLingerTime = 2s;
constexpr auto kHangUpPeriod = 100ms;

Clock::duration TimeToMove(size_t bytes) { return kGrace + 1s * bytes / (64 << 10); }

// As gRPC names one.
std::string PeerName(const asio::ip::tcp::socket& socket) {
  boost::system::error_code failure;
  const asio::ip::tcp::endpoint peer = socket.remote_endpoint(failure);
  if (failure || peer.data()->sa_family == AF_UNIX) return "unix:";
  asio::ip::address host = peer.address();
  if (host.is_v6() && host.to_v6().is_v4_mapped()) {
    host = asio::ip::make_address_v4(asio::ip::v4_mapped, host.to_v6());
  }
  return host.is_v4() ? absl::StrCat("ipv4:", host.to_string(), ":", peer.port())
                      : absl::StrCat("ipv6:%5B", host.to_string(), "%5D:", peer.port());
}

HttpRequest WithoutBody(const http::request_header<>& header) {
  const std::string target(header.target());
  const size_t mark = std::min(target.find('?'), target.size());
  HttpRequest request = {std::string(header.method_string()),
                         target.substr(0, mark),
                         target.substr(std::min(mark + 1, target.size())),
                         {},
                         {}};
  for (const auto& field : header) {
    request.headers.emplace(absl::AsciiStrToLower(std::string(field.name_string())), field.value());
  }
  return request;
}

}  // namespace

void HttpConnection::Start() {
  origin_.peer = PeerName(stream_.socket);
  origin_.own_user = options_.checks_users() && IsOwnUser(stream_.socket.native_handle());
  ShutAt(Clock::now() + kGrace, SHUT_RDWR);
  stream_.Handshake(Then(&HttpConnection::OnHandshake));
}

void HttpConnection::CloseIfIdle() {
  if (Failure ignored; idle_ && stream_.socket.available(ignored) == 0)
    ShutAt(Clock::now(), SHUT_RDWR);
}

// It takes the place of whatever was to happen at another time.
template <class Action>
void HttpConnection::At(Clock::time_point time, Action action) {
  timer_.expires_at(time);
  timer_.async_wait([weak = weak_from_this(), time, action](Failure cancelled) {
    const auto self = weak.lock();
    if (!cancelled && self != nullptr && self->timer_.expiry() == time) action();
  });
}

void HttpConnection::ShutAt(Clock::time_point time, int how) {
  At(time, [this, how] {
    late_ = true;
    stream_.Shut(how);
  });
}

void HttpConnection::OnHandshake(Failure failure, size_t /*bytes*/) {
  if (failure) return;
  origin_.certificates = stream_.PeerChain();
  AwaitRequest(kGrace);
}

void HttpConnection::AwaitRequest(Clock::duration timeout) {
  if (buffer_.size() > 0) return OnFirstBytes({}, 0);
  if (buffer_.capacity() > kSmallRead) buffer_.shrink_to_fit();
  idle_ = true;
  ShutAt(Clock::now() + (loop_.draining ? 100ms : timeout), SHUT_RDWR);
  stream_.With([&](auto& stream) {
    stream.async_read_some(buffer_.prepare(kSmallRead), Then(&HttpConnection::OnFirstBytes));
  });
}

void HttpConnection::OnFirstBytes(Failure failure, size_t bytes) {
  if (failure) return;
  idle_ = false;
  buffer_.commit(bytes);
  parser_.emplace().header_limit(kHeaderBytes);
  parser_->body_limit(UINT64_MAX);  // the exchange has the limit
  started_ = Clock::now();
  ShutAt(started_ + kGrace, SHUT_RD);
  stream_.With([&](auto& stream) {
    http::async_read_header(stream, buffer_, *parser_, Then(&HttpConnection::OnHeader));
  });
}

void HttpConnection::OnHeader(Failure failure, size_t /*bytes*/) {
  const auto& header = parser_->get();
  exchange_ = options_.exchanges(loop_, origin_, WithoutBody(header));
  absl::Status status = StatusOf(failure);
  if (status.ok() && header.count(http::field::transfer_encoding) > 0 &&
      !boost::beast::iequals(header[http::field::transfer_encoding], "chunked")) {
    status = absl::InvalidArgumentError("the only transfer encoding is chunked");
  }
  if (status.ok()) status = exchange_->CheckBodySize(parser_->content_length().value_or(0));
  if (!status.ok() || parser_->is_done()) return Finish(status);
  if (parser_->content_length().value_or(kBufferBytes) > kSmallRead) buffer_.reserve(kBufferBytes);
  if (!boost::beast::iequals(header[http::field::expect], "100-continue")) return OnBody({}, 0);
  reply_.result(http::status::continue_);
  ShutAt(started_ + kGrace, SHUT_RDWR);
  stream_.With(
      [&](auto& stream) { http::async_write(stream, reply_, Then(&HttpConnection::OnBody)); });
}

void HttpConnection::OnBody(Failure failure, size_t /*bytes*/) {
  const size_t received = parser_->get().body().size();
  absl::Status status = StatusOf(failure);
  if (status.ok() && parser_->chunked()) status = exchange_->CheckBodySize(received);
  if (!status.ok() || parser_->is_done()) return Finish(status);
  ShutAt(std::min(started_ + TimeToMove(received), Clock::now() + kGrace), SHUT_RD);
  stream_.With([&](auto& stream) {
    http::async_read_some(stream, buffer_, *parser_, Then(&HttpConnection::OnBody));
  });
}

absl::Status HttpConnection::StatusOf(Failure failure) const {
  if (late_) return absl::DeadlineExceededError("the request has come too slowly");
  if (!failure) return absl::OkStatus();
  if (failure == http::error::header_limit || failure == http::error::buffer_overflow) {
    return ErrorWithCause(Cause::kTooLarge,
                          absl::StrCat("the request's header has over ", kHeaderBytes, " bytes"));
  }
  return absl::InvalidArgumentError("the request is not valid HTTP/1.1: " + failure.message());
}

void HttpConnection::Finish(const absl::Status& status) {
  WatchForHangUp();
  keep_ = status.ok() && parser_->keep_alive();
  exchange_->OnBody(
      status.ok() ? absl::StatusOr<std::string>(std::move(parser_->get().body())) : status,
      [self = shared_from_this()](HttpResponse response) { self->Write(std::move(response)); });
}

// A socket that can be read tells nothing, since a further request may be waiting in it.
void HttpConnection::WatchForHangUp() {
  At(Clock::now() + kHangUpPeriod, [this] {
    pollfd watched = {stream_.socket.native_handle(), POLLRDHUP, 0};
    poll(&watched, 1, 0) == 1 ? exchange_->Cancel() : WatchForHangUp();
  });
}

void HttpConnection::Write(HttpResponse response) {
  const auto& age = options_.connection_age;
  keep_ = keep_ && !loop_.draining && !(age && Clock::now() >= opened_ + *age);
  reply_body_ = std::move(response.body);
  const std::string_view body = reply_body_.view();
  reply_.result(response.status);
  reply_.set(http::field::cache_control, "no-store");
  for (const auto& [name, value] : response.headers) reply_.set(name, value);
  reply_.set(http::field::connection, keep_ ? "keep-alive" : "close");
  reply_.content_length(body.size());
  ShutAt(Clock::now() + 2 * TimeToMove(body.size() / 8), SHUT_RDWR);
  if (parser_->get().method() != http::verb::head &&
      reply_.result() != http::status::not_modified) {
    reply_.body() = {body.data(), body.size()};
  }
  stream_.With(
      [&](auto& stream) { http::async_write(stream, reply_, Then(&HttpConnection::OnWritten)); });
}

void HttpConnection::OnWritten(Failure failure, size_t /*bytes*/) {
  std::exchange(reply_, {});
  reply_body_ = {};
  parser_.reset();
  exchange_.reset();
  if (failure) return;
  if (keep_) return AwaitRequest(kIdleTime);
  stream_.Shut(SHUT_WR);
  started_ = Clock::now();
  ShutAt(started_ + kLingerTime, SHUT_RDWR);
  buffer_.clear();
  Linger({}, 0);
}

// To close with unread bytes would reset the connection, and the client could lose its refusal.
void HttpConnection::Linger(Failure failure, size_t /*bytes*/) {
  if (failure || Clock::now() > started_ + kLingerTime) return;
  stream_.socket.async_read_some(buffer_.prepare(kSmallRead * 4), Then(&HttpConnection::Linger));
}

}  // namespace sigmill::server
