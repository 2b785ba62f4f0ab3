#include "server/http/port.h"

#include <future>

#include "base/status.h"
#include "server/http/connection.h"

namespace sigmill::server {
namespace {

class BeastApiPort final : public ApiPort {
 public:
  BeastApiPort(std::unique_ptr<Listener> listener, Core& core, const Latest<TlsMaterial>& tls,
               const Config& config)
      : listener_(std::move(listener)),
        core_(core),
        tls_(&tls, true),
        hosts_(listener_->address(), !config.tls.certificate.empty(), config.host_names),
        age_(config.connection_age),
        loops_(ServingThreads()) {
    listener_->Start(
        [this](Descriptor socket, int /*listening_socket*/) { Take(std::move(socket)); });
  }

  [[nodiscard]] const Listener& listener() const override { return *listener_; }

  void Drain(std::chrono::seconds patience) override {
    listener_->Close();
    const Clock::time_point end = Clock::now() + patience;
    for (HttpLoop& loop : loops_) {
      while (!CloseIdle(loop)) {
        if (Clock::now() > end) listener_->HangUp();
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
    const Clock::time_point end = age_.count() > 0 ? Clock::now() + age_ : Clock::time_point::max();
    boost::asio::post(loop.context, [this, &loop, end, tls, socket = std::move(socket)]() mutable {
      std::make_shared<HttpConnection>(core_, hosts_, loop, std::move(socket), *tls, end)->Start();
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

  const std::unique_ptr<Listener> listener_;
  Core& core_;
  TlsContexts tls_;
  const HostNames hosts_;
  const std::chrono::seconds age_;
  size_t taken_ = 0;
  std::vector<HttpLoop> loops_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ApiPort>> ApiPort::Open(const Config& config, const Budget& budget,
                                                       Core& core, const Latest<TlsMaterial>& tls) {
  SIGMILL_ASSIGN_OR_RETURN(const Address address, Address::Parse(config.api));
  SIGMILL_ASSIGN_OR_RETURN(auto listener,
                           Listener::Open(address, {"HTTP API", budget.api_connections,
                                                    std::chrono::seconds(2), config.engine.log}));
  return std::make_unique<BeastApiPort>(std::move(listener), core, tls, config);
}

}  // namespace sigmill::server
