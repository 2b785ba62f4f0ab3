// A channel, and what all calls on it have learnt: when to try again, and how much to send.
#pragma once

#include <thread>
#include <utility>

#include "base/retry.h"
#include "base/status.h"
#include "client/batch_size.h"
#include "client/endpoint.h"
#include "client/retrier.h"

namespace sigmill::client {

inline std::chrono::system_clock::time_point ForGrpc(std::chrono::steady_clock::time_point time) {
  return std::chrono::system_clock::now() + (time - std::chrono::steady_clock::now());
}

class Connection {
 public:
  using Clock = std::chrono::steady_clock;
  template <class Request, class Reply>
  using Method = grpc::Status (v1::Signer::Stub::*)(grpc::ClientContext*, const Request&, Reply*);

  Connection(Options options, const std::shared_ptr<grpc::Channel>& channel)
      : options_(std::move(options)), endpoint_(std::make_shared<Endpoint>(options_, channel)) {}

  [[nodiscard]] const Options& options() const { return options_; }  // as they were at first
  [[nodiscard]] size_t batch_size() const { return batch_size_.get(Clock::now()); }
  std::shared_ptr<Endpoint> endpoint() { return endpoint_.Get(); }
  Retrier& retrier() { return retrier_; }

  // From how a try with that many items ended. Returns whether to try again at once, with fewer or
  // with newer credentials.
  bool RecordAndShouldRetryNow(const absl::Status& status, size_t items, Clock::time_point sent) {
    if (status.ok()) {
      retrier_.NoteSuccess();
      batch_size_.NoteSuccess(items, Clock::now() - sent);
    }
    if (absl::IsUnauthenticated(status)) return endpoint_.HasChangedSince(sent);
    if (absl::IsDeadlineExceeded(status) && items > 0) batch_size_.NoteTimeout(items);
    const int64_t largest = Hint(status, kLargestBatch).value_or(0);
    if (largest > 0) batch_size_.NoteQuota(largest, Clock::now());
    return largest > 0 && std::cmp_less(largest, items);
  }

  [[nodiscard]] absl::Status CheckCount(size_t results, size_t items) const {
    if (results == items) return absl::OkStatus();
    return absl::InternalError(options_.address + ": the reply has the wrong number of results");
  }

  // Repeats send(endpoint, context, items) for as long as the retrier says. It returns gRPC's
  // status, and sets `items` to the size of its batch. An upload keeps its own time.
  template <class Send>
  absl::Status Repeat(Send send, bool upload = false) {
    for (Retrier::Tries tries;;) {
      const Clock::time_point sent = Clock::now();
      grpc::ClientContext context;
      const std::shared_ptr<Endpoint> used = endpoint();
      Authorize(used->options, context);
      if (!upload) context.set_deadline(ForGrpc(retrier_.AttemptDeadline(tries)));
      size_t items = 0;
      const absl::Status status = FromGrpc(send(*used, context, items), context);
      if (RecordAndShouldRetryNow(status, items, sent)) continue;
      if (status.ok()) return status;
      SIGMILL_ASSIGN_OR_RETURN(const auto wait,
                               retrier_.NextWait(status, tries, Retrier::Block::kBriefly));
      const auto until = std::chrono::system_clock::now() + wait;
      // gRPC reconnects only while a thread waits on the channel.
      if (used->channel->WaitForConnected(until)) std::this_thread::sleep_until(until);
    }
  }

  // build() makes the request anew for each try, since the batch size may have shrunk.
  template <class Request, class Reply, class Build>
  absl::StatusOr<Reply> Call(Method<Request, Reply> method, Build build) {
    Reply reply;
    SIGMILL_RETURN_IF_ERROR(
        Repeat([&](Endpoint& used, grpc::ClientContext& context, size_t& items) {
          const Request request = build();
          if constexpr (requires { request.items_size(); }) items = request.items_size();
          return (used.stub.*method)(&context, request, &reply);
        }));
    return reply;
  }

 private:
  const Options options_;
  CurrentEndpoint endpoint_;
  Retrier retrier_{options_};
  BatchSize batch_size_{options_.timeout};
};

}  // namespace sigmill::client
