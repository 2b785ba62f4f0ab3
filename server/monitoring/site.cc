#include "server/monitoring/site.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/thread_name.h"

namespace sigmill::server {
namespace {

struct RunningSite : Site {
  size_t waiting = 0;
  boost::asio::thread_pool page_maker{1};
};

class PageExchange final : public HttpExchange {
 public:
  PageExchange(RunningSite& site, Executor& executor, HttpRequest request)
      : site_(site), executor_(executor), request_(std::move(request)) {}

  absl::Status CheckBodySize(uint64_t body_bytes) override {
    has_body_ = body_bytes > 0;
    return has_body_ ? absl::InvalidArgumentError("no page reads a body") : absl::OkStatus();
  }

  void OnBody(absl::StatusOr<std::string> body, Write write) override {
    if (!body.ok() && !has_body_) return Send(Page(400, "bad request\n"), write);
    const auto route = site_.routes.find(request_.path);
    if (route == site_.routes.end()) return Send(Page(404, "not found\n"), write);
    if (auto refusal = Refusal(route->second)) return Send(*std::move(refusal), write);
    if (!route->second.slow) return Send(route->second.make(request_.query), write);
    ++site_.waiting;
    boost::asio::post(site_.page_maker, [this, route, write = std::move(write)]() mutable {
      executor_.Post(
          [this, write = std::exchange(write, nullptr), page = route->second.make(request_.query)] {
            --site_.waiting;
            Send(page, write);
          });
    });
  }

 private:
  [[nodiscard]] std::optional<HttpResponse> Refusal(const Site::Route& route) const {
    if (request_.verb != "GET" && request_.verb != "HEAD") return Page(405, "use GET\n");
    if (const absl::Status named = site_.hosts.Check(request_.Header("host"));
        !route.open && !named.ok()) {
      return Page(403, std::string(named.message()) + "\n");
    }
    if (!route.open && !site_.admits(request_.Header("authorization"))) {
      HttpResponse page = Page(
          401, "give a token of [monitoring]: as a bearer token, or as the password of any user\n");
      page.headers["WWW-Authenticate"] = R"(Basic realm="Sigmill", charset="UTF-8")";
      return page;
    }
    if (route.slow && site_.waiting == site_.most_waiting) return Page(503, "too busy\n");
    return std::nullopt;
  }

  void Send(HttpResponse page, const Write& write) const {
    const auto etag = page.headers.find("ETag");
    if (etag != page.headers.end() &&
        request_.Header("if-none-match").find(etag->second) != std::string_view::npos) {
      page.status = 304;
    }
    write(std::move(page));
  }

  RunningSite& site_;
  Executor& executor_;
  const HttpRequest request_;
  bool has_body_ = false;
};

}  // namespace

HttpResponse Page(unsigned status, std::string text, const std::string& type) {
  return {status,
          SharedBytes(std::move(text)),
          {{"Content-Type", type},
           {"Allow", "GET, HEAD"},
           {"Cache-Control", "no-cache"},
           {"Content-Security-Policy", "default-src 'self'; img-src data:"},
           {"X-Content-Type-Options", "nosniff"}}};
}

ExchangeFactory SiteExchanges(Site site) {
  const std::shared_ptr<RunningSite> running(new RunningSite{std::move(site)});
  boost::asio::post(running->page_maker, [] { NameThisThread("page-maker"); });
  return [running](HttpExecutor& executor, const Origin& /*origin*/, HttpRequest request) {
    return std::make_unique<PageExchange>(*running, executor, std::move(request));
  };
}

}  // namespace sigmill::server
