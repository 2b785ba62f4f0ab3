#include "client/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <chrono>
#include <deque>
#include <future>
#include <thread>

#include "base/status.h"
#include "proto/limits.h"
#include "sigmill/v1/signer.grpc.pb.h"

namespace sigmill::client {
namespace {

constexpr size_t kItemsPerCall = 256;
constexpr size_t kBytesPerCall = limits::kRequestBytes / 4;  // and one item more
constexpr size_t kCallsInFlight = 8;
constexpr std::chrono::seconds kDeadline{120};

// A full queue is tried again after 10 ms, then 20, and so on: for about 10 seconds in all.
constexpr int kRetries = 10;

void Fill(const Message& message, v1::Item& item) {
  item.set_context(std::string(AsText(message.context)));
  std::string payload(AsText(message.payload));
  if (message.kind == Message::Kind::kPure) {
    item.set_message(std::move(payload));
  } else if (message.kind == Message::Kind::kMu) {
    item.set_mu(std::move(payload));
  } else {
    item.mutable_prehash()->set_hash(std::string(message.hash->name));
    item.mutable_prehash()->set_digest(std::move(payload));
  }
}

absl::Status ToStatus(const v1::Error& error) {
  return {
      error.code() != 0 ? static_cast<absl::StatusCode>(error.code()) : absl::StatusCode::kUnknown,
      error.message()};
}

template <class Request>
Request RequestFor(const KeyName& key) {
  Request request;
  request.set_key(key.name);
  request.set_key_version(key.version);
  return request;
}

}  // namespace

class Client::Connection {
 public:
  template <class Request, class Reply>
  using Method = grpc::Status (v1::Signer::Stub::*)(grpc::ClientContext*, const Request&, Reply*);

  explicit Connection(const std::string& address)
      : address_(address),
        stub_(grpc::CreateChannel(address, grpc::InsecureChannelCredentials())) {}

  template <class Request, class Reply>
  absl::StatusOr<Reply> Call(Method<Request, Reply> method, const Request& request) {
    for (int retry = 0;; ++retry) {
      grpc::ClientContext context;
      context.set_deadline(std::chrono::system_clock::now() + kDeadline);
      Reply reply;
      const grpc::Status status = (stub_.*method)(&context, request, &reply);
      if (status.ok()) return reply;
      if (status.error_code() == grpc::RESOURCE_EXHAUSTED && retry < kRetries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10 << retry));
      } else if (status.error_code() == grpc::UNAVAILABLE ||
                 status.error_code() == grpc::DEADLINE_EXCEEDED) {
        return absl::UnavailableError("the server at " + address_ +
                                      " is unavailable: " + status.error_message());
      } else {
        return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                            address_ + ": " + status.error_message());
      }
    }
  }

  // add(i, request) adds item i to a copy of `blank`, and returns its size. take(reply) gets the
  // replies in order.
  template <class Request, class Reply, class Add, class Take>
  absl::Status CallInChunks(Method<Request, Reply> method, const Request& blank, size_t count,
                            Add add, Take take) {
    std::deque<std::future<absl::StatusOr<Reply>>> in_flight;
    for (size_t next = 0; next < count || !in_flight.empty();) {
      if (next == count || in_flight.size() == kCallsInFlight) {
        SIGMILL_ASSIGN_OR_RETURN(Reply reply, in_flight.front().get());
        in_flight.pop_front();
        take(reply);
        continue;
      }
      Request request = blank;
      const size_t end = std::min(count, next + kItemsPerCall);
      for (size_t bytes = 0; next < end && bytes < kBytesPerCall;) bytes += add(next++, request);
      in_flight.push_back(std::async(
          std::launch::async,
          [this, method, request = std::move(request)]() -> absl::StatusOr<Reply> {
            SIGMILL_ASSIGN_OR_RETURN(Reply reply, Call(method, request));
            if (reply.results_size() == request.items_size()) return reply;
            return absl::InternalError(address_ + ": the reply has the wrong number of results");
          }));
    }
    return absl::OkStatus();
  }

 private:
  const std::string address_;
  v1::Signer::Stub stub_;
};

Client::Client(const std::string& address) : connection_(std::make_unique<Connection>(address)) {}
Client::~Client() = default;

absl::StatusOr<std::vector<Signed>> Client::Sign(const KeyName& key,
                                                 std::span<const Message> messages,
                                                 bool deterministic) {
  auto blank = RequestFor<v1::SignBatchRequest>(key);
  blank.set_deterministic(deterministic);
  std::vector<Signed> results;
  SIGMILL_RETURN_IF_ERROR(connection_->CallInChunks(
      &v1::Signer::Stub::SignBatch, blank, messages.size(),
      [&](size_t i, v1::SignBatchRequest& request) {
        Fill(messages[i], *request.add_items());
        return messages[i].payload.size();
      },
      [&](v1::SignBatchResponse& reply) {
        for (v1::SignResult& result : *reply.mutable_results()) {
          if (result.has_signature()) {
            results.push_back({std::move(*result.mutable_signature()), reply.key_version()});
          } else {
            results.push_back({ToStatus(result.error())});
          }
        }
      }));
  return results;
}

absl::StatusOr<std::vector<absl::StatusOr<bool>>> Client::Verify(
    const KeyName& key, std::span<const SignedMessage> items) {
  std::vector<absl::StatusOr<bool>> results;
  SIGMILL_RETURN_IF_ERROR(connection_->CallInChunks(
      &v1::Signer::Stub::VerifyBatch, RequestFor<v1::VerifyBatchRequest>(key), items.size(),
      [&](size_t i, v1::VerifyBatchRequest& request) {
        v1::SignedItem& item = *request.add_items();
        Fill(items[i].message, *item.mutable_item());
        // Whatever is longer than the longest signature is invalid all the same.
        item.set_signature(
            std::string(AsText(items[i].signature).substr(0, MlDsa87::kSignatureBytes + 1)));
        return items[i].message.payload.size() + item.signature().size();
      },
      [&](const v1::VerifyBatchResponse& reply) {
        for (const v1::VerifyResult& result : reply.results()) {
          if (result.has_error()) {
            results.emplace_back(ToStatus(result.error()));
          } else {
            results.emplace_back(result.valid());
          }
        }
      }));
  return results;
}

absl::StatusOr<VersionedPublicKey> Client::GetPublicKey(const KeyName& key) {
  SIGMILL_ASSIGN_OR_RETURN(
      const v1::GetPublicKeyResponse reply,
      connection_->Call(&v1::Signer::Stub::GetPublicKey, RequestFor<v1::GetPublicKeyRequest>(key)));
  const Bytes raw = AsBytes(reply.raw());
  const std::optional<Algorithm> algorithm = AlgorithmOfPublicKey(raw.size());
  if (!algorithm) return absl::InternalError("the server's key is not an ML-DSA key");
  return VersionedPublicKey{
      std::make_shared<PublicKey>(PublicKey{*algorithm, {raw.begin(), raw.end()}}),
      reply.key_version()};
}

absl::StatusOr<std::vector<uint32_t>> Client::ListVersions(const std::string& key) {
  SIGMILL_ASSIGN_OR_RETURN(const v1::ListKeysResponse reply,
                           connection_->Call(&v1::Signer::Stub::ListKeys, v1::ListKeysRequest()));
  for (const v1::KeyInfo& info : reply.keys()) {
    if (info.name() == key) return std::vector(info.versions().begin(), info.versions().end());
  }
  return absl::NotFoundError("the server has no key named '" + key + "'");
}

}  // namespace sigmill::client
