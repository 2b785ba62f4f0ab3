#include "server/http/server.h"

#include <deque>
#include <future>

#include "server/http/connection.h"

namespace sigmill::server {
namespace {

class BeastServer final : public HttpServer {
 public:
  BeastServer(Listener& listener, Options options)
      : listener_(listener), options_(std::move(options)) {
    while (loops_.size() < options_.threads) loops_.emplace_back(options_.thread_name);
    listener_.Start(
        [this](Descriptor socket, int /*listening_socket*/) { Take(std::move(socket)); });
  }
  ~BeastServer() override { Drain({}); }

  void Drain(std::chrono::seconds timeout) override {
    listener_.Close();
    const Clock::time_point end = Clock::now() + timeout;
    for (HttpLoop& loop : loops_) {
      while (!CloseIdle(loop)) {
        if (Clock::now() > end) listener_.HangUp();
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
    }
  }

 private:
  // On the listener's thread.
  void Take(Descriptor socket) {
    const std::optional<TlsContext> tls = tls_.Current();
    if (!tls) return void(shutdown(socket.get(), SHUT_RDWR));
    HttpLoop& loop = loops_[taken_++ % loops_.size()];
    boost::asio::post(loop.context, [this, &loop, tls, socket = std::move(socket)]() mutable {
      std::make_shared<HttpConnection>(options_, loop, std::move(socket), *tls)->Start();
    });
  }

  // Returns whether no connection is left.
  static bool CloseIdle(HttpLoop& loop) {
    std::packaged_task<bool()> task([&] {
      loop.draining = true;
      std::ranges::for_each(loop.connections, &HttpConnection::CloseIfIdle);
      return loop.connections.empty();
    });
    std::future<bool> none = task.get_future();
    boost::asio::post(loop.context, [task = std::move(task)]() mutable { task(); });
    return none.get();
  }

  Listener& listener_;
  std::deque<HttpLoop> loops_;  // they outlast any threads that the exchanges have
  const Options options_;
  TlsContexts tls_{options_.tls, options_.asks_for_certificates};
  size_t taken_ = 0;
};

}  // namespace

std::unique_ptr<HttpServer> HttpServer::Start(Listener& listener, Options options) {
  return std::make_unique<BeastServer>(listener, std::move(options));
}

}  // namespace sigmill::server
