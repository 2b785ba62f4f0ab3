#include "server/monitoring/http_port.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/write.hpp>

#include "base/thread_name.h"
#include "server/http/tls.h"

namespace sigmill::server {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;

struct Site {
  const HttpPort::Routes routes;
  const HttpPort::Admit admit;
  const HostNames hosts;
  const size_t most_waiting;
  size_t waiting = 0;  // for a slow page
  asio::io_context loop{1};
  asio::thread_pool maker{1};
};

// One request and its answer, which is all that a connection carries.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Site& site, Descriptor connection, const TlsContext& tls)
      : site_(site), stream_(site.loop, std::move(connection), tls) {
    parser_.body_limit(UINT64_MAX);  // which it never reads
  }

  void Start() {
    EndAfter(std::chrono::seconds(5));
    stream_.Handshake([self = shared_from_this()](beast::error_code failed) {
      failed ? self->EndAfter({}) : self->Read();
    });
  }

 private:
  using Page = HttpPort::Page;

  void Read() {
    stream_.With([&](auto& stream) {
      http::async_read_header(
          stream, buffer_, parser_,
          [self = shared_from_this()](beast::error_code failed, size_t /*size*/) {
            failed ? self->Write({400, "bad request\n"}) : self->Route();
          });
    });
  }

  void EndAfter(std::chrono::seconds time) {
    timer_.expires_after(time);
    timer_.async_wait([self = shared_from_this()](beast::error_code cancelled) {
      if (!cancelled) self->stream_.Shut(SHUT_RDWR);
    });
  }

  void Route() {
    const auto& request = parser_.get();
    const std::string_view target(request.target().data(), request.target().size());
    const std::string_view path = target.substr(0, target.find('?'));
    const std::string_view query = target.substr(std::min(path.size() + 1, target.size()));
    const auto route = site_.routes.find(path);
    if (route == site_.routes.end()) return Write({404, "not found\n"});
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      return Write({405, "use GET\n"});
    }
    const absl::Status named = site_.hosts.Check(std::string(request[http::field::host]));
    if (!route->second.open && !named.ok())
      return Write({403, std::string(named.message()) + "\n"});
    if (!route->second.open && !site_.admit(std::string(request[http::field::authorization]))) {
      reply_.set(http::field::www_authenticate, R"(Basic realm="Sigmill", charset="UTF-8")");
      return Write(
          {401,
           "give a token of [monitoring]: as a bearer token, or as the password of any user\n"});
    }
    if (!route->second.slow) return Write(route->second.make(query));
    if (site_.waiting == site_.most_waiting) return Write({503, "too busy\n"});
    ++site_.waiting;
    EndAfter(std::chrono::seconds(30));
    asio::post(site_.maker, [self = shared_from_this(), route, query]() mutable {
      asio::io_context& loop = self->site_.loop;
      asio::post(loop, [self = std::move(self), page = route->second.make(query)] {
        --self->site_.waiting;
        self->Write(page);
      });
    });
  }

  void Write(const Page& page) {
    const auto& request = parser_.get();
    const bool unchanged = !page.etag.empty() && request[http::field::if_none_match].find(
                                                     page.etag) != beast::string_view::npos;
    reply_.result(unchanged ? 304 : page.status);
    reply_.set(http::field::content_type, page.content_type);
    reply_.set(http::field::allow, "GET, HEAD");
    reply_.set("Content-Security-Policy", "default-src 'self'; img-src data:");
    reply_.set("X-Content-Type-Options", "nosniff");
    reply_.set(http::field::cache_control, page.cache_control);
    if (!page.etag.empty()) reply_.set(http::field::etag, page.etag);
    reply_.keep_alive(false);
    reply_.content_length(page.body->size());
    if (!unchanged && request.method() != http::verb::head) {
      reply_.body() = {page.body->data(), page.body->size()};
    }
    EndAfter(std::chrono::seconds(30));
    stream_.With([&](auto& stream) {
      http::async_write(stream, reply_,
                        [self = shared_from_this(), body = page.body](beast::error_code, size_t) {
                          self->EndAfter({});
                        });
    });
  }

  Site& site_;
  HttpStream stream_;
  asio::steady_timer timer_{site_.loop};
  beast::flat_buffer buffer_;
  http::request_parser<http::empty_body> parser_;
  http::response<http::span_body<const char>> reply_;
};

class BeastPort final : public HttpPort {
 public:
  BeastPort(Listener& listener, Routes routes, Admit admit, HostNames hosts,
            const Latest<TlsMaterial>* tls)
      : listener_(listener),
        tls_(tls, false),
        site_{std::move(routes), std::move(admit), std::move(hosts), listener.counts().most} {
    asio::post(site_.maker, [] { NameThisThread("page-maker"); });
    thread_ = std::thread([this, busy = asio::make_work_guard(site_.loop)] {
      NameThisThread("monitoring");
      site_.loop.run();
    });
    listener_.Start([this](Descriptor connection, int /*listening_socket*/) {
      asio::post(site_.loop, [this, connection = std::move(connection)]() mutable {
        const std::optional<TlsContext> context = tls_.Current();
        if (!context) return void(shutdown(connection.get(), SHUT_RDWR));
        std::make_shared<Exchange>(site_, std::move(connection), *context)->Start();
      });
    });
  }

  ~BeastPort() override {
    listener_.Close();
    site_.loop.stop();
    thread_.join();
  }

 private:
  Listener& listener_;
  TlsContexts tls_;
  Site site_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<HttpPort> HttpPort::Start(Listener& listener, Routes routes, Admit admit,
                                          HostNames hosts, const Latest<TlsMaterial>* tls) {
  return std::make_unique<BeastPort>(listener, std::move(routes), std::move(admit),
                                     std::move(hosts), tls);
}

}  // namespace sigmill::server
