// One of the HTTP port's threads. All that happens to a connection happens on its thread.
#pragma once

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <set>
#include <thread>

#include "base/thread_name.h"
#include "server/http/exchange.h"

namespace sigmill::server {

class HttpConnection;

class HttpLoop final : public GatheringExecutor {
 public:
  ~HttpLoop() {
    context.stop();
    thread_.join();
  }

  void Post(std::function<void()> task) override { boost::asio::post(context, std::move(task)); }

  void Gather(Call::Ready call) override {
    gathered_.push_back(std::move(call));
    if (gathered_.size() > 1) return;
    Post([this] {
      // Calls that come together are better signed together, by the engine's own threads.
      gathered_[0].terms.lend_thread = gathered_.size() == 1;
      Call::Run(gathered_);
      gathered_.clear();
    });
  }

  boost::asio::io_context context{1};
  std::set<HttpConnection*> connections;
  bool draining = false;

 private:
  std::vector<Call::Ready> gathered_;
  std::thread thread_{[this, busy = boost::asio::make_work_guard(context)] {
    NameThisThread("http-api");
    context.run();
  }};
};

}  // namespace sigmill::server
