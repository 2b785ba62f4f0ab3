// One of an HTTP server's threads. All that happens to a connection happens on its thread.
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

class HttpLoop final : public HttpExecutor {
 public:
  explicit HttpLoop(const std::string& thread_name)
      : thread_([this, thread_name, busy = boost::asio::make_work_guard(context)] {
          NameThisThread(thread_name);
          context.run();
        }) {}

  ~HttpLoop() {
    context.stop();
    thread_.join();
  }

  void Post(std::function<void()> task) override { boost::asio::post(context, std::move(task)); }

  void Gather(Call::Admitted call) override {
    gathered_.push_back(std::move(call));
    if (gathered_.size() > 1) return;
    Post([this] {
      // Calls that come together are better signed together, by the engine's own threads.
      gathered_[0].scheduling.may_run_inline = gathered_.size() == 1;
      Call::Run(gathered_);
      gathered_.clear();
    });
  }

  boost::asio::io_context context{1};
  std::set<HttpConnection*> connections;
  bool draining = false;

 private:
  std::vector<Call::Admitted> gathered_;
  std::thread thread_;
};

}  // namespace sigmill::server
