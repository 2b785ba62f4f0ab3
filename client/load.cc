#include "client/load.h"

#include <grpcpp/generic/generic_stub.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/thread_name.h"
#include "client/channel.h"
#include "client/client.h"
#include "client/items.h"
#include "client/packed.h"
#include "sigmill/v1/signer.grpc.pb.h"

namespace sigmill::client {
namespace {

template <class Request>
Request Build(const KeyName& key, const LoadShape& shape) {
  auto request = RequestFor<Request>(key);
  if constexpr (std::is_same_v<Request, v1::SignRequest>) {
    request.mutable_item()->set_message(shape.Message(0));
  } else if constexpr (std::is_same_v<Request, v1::SignPackedRequest>) {
    for (size_t i = 0; i < shape.items; ++i) *request.mutable_messages() += shape.Message(i);
    request.mutable_lengths()->Resize(static_cast<int>(shape.items), shape.message_bytes);
  } else {
    for (size_t i = 0; i < shape.items; ++i) request.add_items()->set_message(shape.Message(i));
  }
  return request;
}

template <class Reply>
absl::Status CheckResults(const Reply& reply) {
  for (const v1::SignResult& result : reply.results()) {
    if (result.signature().empty()) {
      return {static_cast<absl::StatusCode>(std::max(result.error().code(), 2)),
              result.error().message()};
    }
  }
  return absl::OkStatus();
}

absl::Status Check(const v1::SignRequest& /*request*/, const v1::SignResponse& reply) {
  return reply.signature().empty() ? absl::InternalError("a reply has no signature")
                                   : absl::OkStatus();
}

absl::Status Check(const v1::SignBatchRequest& request, const v1::SignBatchResponse& reply) {
  return reply.results_size() == request.items_size()
             ? CheckResults(reply)
             : absl::InternalError("a reply lacks results");
}

// The request is serialised once, so that a flood costs the sender little.
template <class Request, class Reply>
class UnarySender final : public LoadSender {
 public:
  UnarySender(Options options, const std::shared_ptr<grpc::Channel>& channel, const char* method,
              Request request)
      : options_(std::move(options)),
        stub_(channel),
        method_(absl::StrCat("/", v1::Signer::service_full_name(), "/", method)),
        request_(std::move(request)) {}
  ~UnarySender() override { replies_.Shutdown(); }

  void Send(Done done) override {
    auto* const call = new Call;
    call->done = std::move(done);
    call->context.set_deadline(std::chrono::system_clock::now() + options_.timeout);
    Authorize(options_, call->context);
    const auto reader = stub_.PrepareUnaryCall(&call->context, method_, {&wire_, 1}, &replies_);
    reader->StartCall();
    reader->Finish(&call->reply, &call->status, call);
  }

 private:
  struct Call {
    grpc::ClientContext context;
    Reply reply;
    grpc::Status status;
    Done done;
  };

  void Receive() {
    void* tag = nullptr;
    for (bool ok = false; replies_.Next(&tag, &ok);) {
      const std::unique_ptr<Call> call(static_cast<Call*>(tag));
      call->done(call->status.ok() ? Check(request_, call->reply)
                                   : FromGrpc(call->status, call->context));
    }
  }

  const Options options_;
  grpc::TemplatedGenericStub<grpc::ByteBuffer, Reply> stub_;
  const std::string method_;
  const Request request_;
  const grpc::Slice wire_{request_.SerializeAsString()};
  grpc::CompletionQueue replies_;
  std::jthread receiver_{[this] {
    NameThisThread("load-receive");
    Receive();
  }};
};

// What a stream sends again and again.
struct Script {
  std::string method;
  grpc::Slice request;
  size_t answer;  // its size: in results, or in bytes of packed signatures

  // A reply's part of that.
  absl::StatusOr<size_t> (*measure)(grpc::ByteBuffer& reply, v1::SignStreamResponse& scratch);
};

absl::StatusOr<size_t> MeasureResults(grpc::ByteBuffer& wire, v1::SignStreamResponse& reply) {
  if (!grpc::SerializationTraits<v1::SignStreamResponse>::Deserialize(&wire, &reply).ok()) {
    return absl::InternalError("a reply does not parse");
  }
  return reply.results_size();
}

absl::StatusOr<size_t> MeasurePacked(grpc::ByteBuffer& wire, v1::SignStreamResponse& /*scratch*/) {
  if (const std::optional<size_t> bytes = PackedBytes(wire)) return *bytes;
  return absl::InternalError("a reply does not parse");
}

// One stream, until it fails.
class Stream {
 public:
  Stream(const Options& options, grpc::GenericStub& stub, const Script& script)
      : script_(script), timeout_(options.timeout) {
    Authorize(options, context_);
    stream_ = stub.PrepareCall(&context_, script.method, &events_);
    stream_->StartCall(&writing_);
    receiver_ = std::jthread([this] {
      NameThisThread("load-receive");
      Receive();
    });
  }

  ~Stream() {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
      Write();
    }
    receiver_.join();
  }

  // False if the stream has ended.
  bool Send(const LoadSender::Done& done) {
    const std::lock_guard lock(mutex_);
    if (ended_) return false;
    waiting_.push_back(done);
    ++unwritten_;
    Write();
    return true;
  }

 private:
  void Write() {
    if (writing_ || ended_ || (unwritten_ == 0 && !closing_)) return;
    writing_ = true;
    if (unwritten_ == 0) return stream_->WritesDone(&closing_);
    --unwritten_;
    stream_->Write({&script_.request, 1}, &writing_);
  }

  // The tags are the addresses of the members that the events are about.
  void Receive() {
    grpc::Status status;
    void* tag = nullptr;
    bool ok = false;
    for (bool started = false; tag != &status;) {
      const bool timed_out =
          events_.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + timeout_) !=
          grpc::CompletionQueue::GOT_EVENT;
      const std::lock_guard lock(mutex_);
      if (timed_out) {
        if (!waiting_.empty() || closing_) context_.TryCancel();
      } else if (tag == &writing_) {
        if (!std::exchange(started, true)) stream_->Read(&reply_, &reply_);
        writing_ = !ok;
        Write();
      } else if (tag == &reply_ && ok) {
        Take();
        stream_->Read(&reply_, &reply_);
      } else if (tag == &reply_) {
        ended_ = true;
        stream_->Finish(&status, &status);
      }
    }
    events_.Shutdown();
    while (events_.Next(&tag, &ok)) continue;
    const absl::Status end =
        status.ok() ? absl::InternalError("the stream ended early") : FromGrpc(status, context_);
    for (const LoadSender::Done& done : waiting_) done(end);
  }

  void Take() {
    const absl::StatusOr<size_t> part = script_.measure(reply_, parsed_);
    if (!part.ok()) return context_.TryCancel();
    outcome_.Update(CheckResults(parsed_));
    received_ += *part;
    if (received_ < script_.answer || waiting_.empty()) return;
    received_ = 0;
    waiting_.front()(std::exchange(outcome_, {}));
    waiting_.pop_front();
  }

  const Script& script_;
  const std::chrono::milliseconds timeout_;
  grpc::CompletionQueue events_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  std::jthread receiver_;

  std::mutex mutex_;
  std::deque<LoadSender::Done> waiting_;
  size_t unwritten_ = 0;
  bool writing_ = true;  // at first, the call's start
  bool closing_ = false;
  bool ended_ = false;
  grpc::ByteBuffer reply_;
  v1::SignStreamResponse parsed_;
  size_t received_ = 0;  // of the answer to the first request that is waiting
  absl::Status outcome_;
};

class StreamSender final : public LoadSender {
 public:
  StreamSender(Options options, const std::shared_ptr<grpc::Channel>& channel, Script script)
      : options_(std::move(options)), stub_(channel), script_(std::move(script)) {}

  void Send(Done done) override {
    while (!stream_ || !stream_->Send(done)) stream_.emplace(options_, stub_, script_);
  }

 private:
  const Options options_;
  grpc::GenericStub stub_;
  const Script script_;
  std::optional<Stream> stream_;
};

// A thread for each call in flight, which waits in the client's Sign as a program's would.
class ClientSender final : public LoadSender {
 public:
  ClientSender(std::unique_ptr<Signer> client, KeyName key, const LoadShape& shape)
      : client_(std::move(client)), key_(std::move(key)) {
    for (size_t i = 0; i < shape.items; ++i) texts_.push_back(shape.Message(i));
    for (const std::string& text : texts_) messages_.push_back(Message::Pure(AsBytes(text)));
  }

  void Send(Done done) override {
    const std::lock_guard lock(mutex_);
    unsent_.push_back(std::move(done));
    if (++unanswered_ > threads_.size()) {
      threads_.emplace_back(std::bind_front(&ClientSender::Work, this));
    }
    wake_.notify_one();
  }

 private:
  void Work(const std::stop_token& stop) {
    NameThisThread("load-caller");
    for (std::unique_lock lock(mutex_); wake_.wait(lock, stop, [&] { return !unsent_.empty(); });) {
      const Done done = std::move(unsent_.front());
      unsent_.pop_front();
      lock.unlock();
      const auto results = client_->Sign(key_, messages_, false);
      --unanswered_;
      done(results.ok() ? results->front().signature.status() : results.status());
      lock.lock();
    }
  }

  const std::unique_ptr<Signer> client_;
  const KeyName key_;
  std::vector<std::string> texts_;
  std::vector<Message> messages_;
  std::atomic<size_t> unanswered_ = 0;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Done> unsent_;
  std::vector<std::jthread> threads_;
};

struct SendersInTurn final : LoadSender {
  void Send(Done done) override { senders[turn++ % senders.size()]->Send(std::move(done)); }

  std::vector<std::unique_ptr<LoadSender>> senders;
  std::atomic<size_t> turn = 0;
};

// Packed replies do not say how many signatures they have, so their size must be known.
absl::StatusOr<size_t> SignatureSize(const Options& options, const KeyName& key) {
  SIGMILL_ASSIGN_OR_RETURN(const auto client, Connect(options));
  SIGMILL_ASSIGN_OR_RETURN(const KeyVersions versions, client->ListVersions(key, Use::kSign));
  if (key.version == 0 && versions.algorithm) return SignatureBytes(*versions.algorithm);
  SIGMILL_ASSIGN_OR_RETURN(const auto results, client->Sign(key, std::array{Message()}, false));
  SIGMILL_RETURN_IF_ERROR(results[0].signature.status());
  return results[0].signature->view().size();
}

absl::StatusOr<std::unique_ptr<LoadSender>> OnOneConnection(const Options& options,
                                                            const KeyName& key,
                                                            const LoadShape& shape) {
  SIGMILL_ASSIGN_OR_RETURN(const auto channel, NewChannel(options));
  if (shape.calls == LoadShape::Calls::kSingle) {
    return std::make_unique<UnarySender<v1::SignRequest, v1::SignResponse>>(
        options, channel, "Sign", Build<v1::SignRequest>(key, shape));
  }
  if (shape.calls == LoadShape::Calls::kBatch) {
    return std::make_unique<UnarySender<v1::SignBatchRequest, v1::SignBatchResponse>>(
        options, channel, "SignBatch", Build<v1::SignBatchRequest>(key, shape));
  }
  Script script = {"/sigmill.v1.Signer/SignStream",
                   {Build<v1::SignStreamRequest>(key, shape).SerializeAsString()},
                   shape.items,
                   MeasureResults};
  if (shape.calls == LoadShape::Calls::kPacked) {
    SIGMILL_ASSIGN_OR_RETURN(const size_t size, SignatureSize(options, key));
    script = {"/sigmill.v1.Signer/SignPacked",
              {Build<v1::SignPackedRequest>(key, shape).SerializeAsString()},
              shape.items * size,
              MeasurePacked};
  }
  return std::make_unique<StreamSender>(options, channel, std::move(script));
}

}  // namespace

absl::StatusOr<std::unique_ptr<LoadSender>> NewLoadSender(const Options& options,
                                                          const KeyName& key,
                                                          const LoadShape& shape) {
  if (shape.through_client()) {
    SIGMILL_ASSIGN_OR_RETURN(auto client, Connect(options));
    return std::make_unique<ClientSender>(std::move(client), key, shape);
  }
  auto all = std::make_unique<SendersInTurn>();
  while (all->senders.size() < shape.connections) {
    SIGMILL_ASSIGN_OR_RETURN(all->senders.emplace_back(), OnOneConnection(options, key, shape));
  }
  return all;
}

}  // namespace sigmill::client
