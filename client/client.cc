#include "client/client.h"

#include <atomic>
#include <future>

#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "base/thread_name.h"
#include "client/connection.h"
#include "client/items.h"
#include "client/key_calls.h"
#include "client/merger.h"
#include "client/packed.h"
#include "client/upload.h"
#include "keys/formats/jwt.h"

namespace sigmill::client {
namespace {

constexpr size_t kItemsPerBatch = 256;
constexpr size_t kBytesPerCall = limits::kRequestBytes / 4;  // and one item more
constexpr size_t kCallsInFlight = 8;
constexpr size_t kLeastPacked = 32;  // fewer do not pay for a stream

// Sends the items from `first` on, up to `end` at most, in one call. Returns how many it has taken.
// add(i, request) adds item i to a copy of `blank`, and returns its size. take(i, reply) gets the
// results from item i on.
template <class Request, class Reply, class Add, class Take>
absl::StatusOr<size_t> CallBatch(Connection& connection, Connection::Method<Request, Reply> method,
                                 const Request& blank, size_t first, size_t end, Add add,
                                 Take take) {
  size_t next = first;
  const auto build = [&] {
    Request request = blank;
    const size_t last = std::min(end, first + std::min(connection.batch_size(), kItemsPerBatch));
    size_t bytes = 0;
    for (next = first; next < last && bytes < kBytesPerCall; ++next) bytes += add(next, request);
    return request;
  };
  SIGMILL_ASSIGN_OR_RETURN(Reply reply, connection.Call(method, build));
  SIGMILL_RETURN_IF_ERROR(connection.CheckCount(reply.results_size(), next - first));
  take(first, reply);
  return next - first;
}

// Threads each claim `share` items at a time, and repeat call(first, end), as above, until those
// are done.
template <class Call>
absl::Status CallInChunks(size_t count, size_t share, Call call) {
  std::atomic<size_t> unclaimed = 0;
  const auto send = [&](size_t first, size_t end) -> absl::Status {
    while (first < end) {
      SIGMILL_ASSIGN_OR_RETURN(const size_t taken, call(first, end));
      first += taken;
    }
    return absl::OkStatus();
  };
  const auto work = [&] {
    absl::Status status;
    for (size_t first = 0; status.ok() && (first = unclaimed.fetch_add(share)) < count;) {
      status = send(first, std::min(count, first + share));
    }
    unclaimed = count;
    return status;
  };
  std::vector<std::future<absl::Status>> helpers;
  while (helpers.size() + 1 < std::min(kCallsInFlight, CeilDiv(count, share))) {
    helpers.push_back(std::async(std::launch::async, [&] {
      NameThisThread("sigmill-call");
      return work();
    }));
  }
  absl::Status status = work();
  for (auto& helper : helpers) status.Update(helper.get());
  return status;
}

class Client final : public Remote {
 public:
  Client(Options options, const std::shared_ptr<grpc::Channel>& channel)
      : connection_(std::move(options), channel) {}

  absl::StatusOr<std::vector<Signed>> Sign(const KeyName& key, std::span<const Message> messages,
                                           bool deterministic) override;
  absl::StatusOr<std::vector<Verdict>> Verify(const KeyName& key,
                                              std::span<const SignedMessage> items) override;
  absl::StatusOr<VersionedPublicKey> GetPublicKey(const KeyName& key) override;
  absl::StatusOr<Signed> SignLarge(const KeyName& key, Document& document,
                                   bool deterministic) override;
  absl::StatusOr<std::map<std::string, KeyVersions>> ListKeys() override;
  absl::StatusOr<KeyVersions> ListVersions(const KeyName& key, Use use) override;
  void SignAsync(const SingleCall& call, SingleCall::Done done) override {
    merger_.Sign(call, std::move(done));
  }
  void AwaitCalls() override { merger_.AwaitCalls(); }
  absl::StatusOr<keys::Changed> ChangeKey(const keys::Change& change) override {
    return client::ChangeKey(connection_, change);
  }
  absl::StatusOr<std::vector<keys::KeySummary>> DescribeKeys(const std::string& only) override {
    return client::DescribeKeys(connection_, only);
  }

  [[nodiscard]] size_t chunk_items() const override { return BatchSize::kMost; }
  [[nodiscard]] std::string where() const override {
    return "through " + connection_.options().address;
  }

 private:
  absl::StatusOr<std::vector<Signed>> SignInChunks(const KeyName& key,
                                                   std::span<const Message> messages,
                                                   bool deterministic);
  absl::StatusOr<size_t> SignPacked(const KeyName& key, std::span<const Message> messages,
                                    bool deterministic, std::span<Signed> results);
  [[nodiscard]] bool MayPack() const { return Connection::Clock::now() >= unpacked_until_.load(); }
  absl::Status Try(const KeyName& key, Use use);

  Connection connection_;
  std::atomic<Connection::Clock::time_point> unpacked_until_;
  Merger merger_{connection_};
};

absl::StatusOr<std::vector<Signed>> Client::Sign(const KeyName& key,
                                                 std::span<const Message> messages,
                                                 bool deterministic) {
  if (messages.size() != 1) return SignInChunks(key, messages, deterministic);
  const SingleCall call = {key, messages[0], deterministic};
  if (const std::shared_ptr<void> slot = merger_.TrySlot(call)) {
    return SignInChunks(key, messages, deterministic);
  }
  const auto promise = std::make_shared<std::promise<absl::StatusOr<Signed>>>();
  merger_.Sign(call,
               [promise](absl::StatusOr<Signed> result) { promise->set_value(std::move(result)); });
  std::vector<Signed> results(1);
  SIGMILL_ASSIGN_OR_RETURN(results[0], promise->get_future().get());
  return results;
}

absl::StatusOr<std::vector<Signed>> Client::SignInChunks(const KeyName& key,
                                                         std::span<const Message> messages,
                                                         bool deterministic) {
  auto blank = RequestFor<v1::SignBatchRequest>(key);
  blank.set_deterministic(deterministic);
  std::vector<Signed> results(messages.size());
  const auto add = [&](size_t i, v1::SignBatchRequest& request) {
    return Fill(messages[i], *request.add_items());
  };
  const auto take = [&](size_t i, v1::SignBatchResponse& reply) {
    for (v1::SignResult& result : *reply.mutable_results()) {
      results[i++] = ToSigned(result, reply.key_version());
    }
  };
  const bool packs = MayPack() && messages.size() >= kLeastPacked &&
                     CountPackable(messages.first(kLeastPacked)) == kLeastPacked;
  const auto call = [&](size_t first, size_t end) -> absl::StatusOr<size_t> {
    SIGMILL_ASSIGN_OR_RETURN(const size_t packed,
                             SignPacked(key, messages.subspan(first, end - first), deterministic,
                                        std::span(results).subspan(first)));
    if (packed != 0) return packed;
    return CallBatch(connection_, &v1::Signer::Stub::SignBatch, blank, first, end, add, take);
  };
  SIGMILL_RETURN_IF_ERROR(
      CallInChunks(messages.size(), packs ? BatchSize::kMost : kItemsPerBatch, call));
  return results;
}

// Returns how many of the first messages it has signed, or 0 if they are to go as a SignBatch.
absl::StatusOr<size_t> Client::SignPacked(const KeyName& key, std::span<const Message> messages,
                                          bool deterministic, std::span<Signed> results) {
  size_t count = messages.size() >= kLeastPacked && MayPack() ? CountPackable(messages) : 0;
  if (count < kLeastPacked) return 0;
  SIGMILL_RETURN_IF_ERROR(connection_.Repeat([&](Endpoint& used, grpc::ClientContext& context,
                                                 size_t& items) -> grpc::Status {
    items = count = std::min(count, connection_.batch_size());
    grpc::Status status =
        CallPacked(used.pool.Next(), context, Pack(key, messages.first(count), deterministic),
                   results.first(count));
    status.ok() ? used.pool.NoteSigned(count, Connection::Clock::now()) : used.pool.NoteFailure();
    // See docs/api.md.
    for (const auto code : {grpc::UNIMPLEMENTED, grpc::PERMISSION_DENIED, grpc::INVALID_ARGUMENT,
                            grpc::RESOURCE_EXHAUSTED}) {
      if (status.error_code() != code) continue;
      unpacked_until_ = Connection::Clock::now() + std::chrono::minutes(1);
      items = count = 0;
      return grpc::Status::OK;
    }
    return status;
  }));
  return count;
}

absl::StatusOr<std::vector<Verdict>> Client::Verify(const KeyName& key,
                                                    std::span<const SignedMessage> items) {
  std::vector<Verdict> results(items.size());
  const auto blank = RequestFor<v1::VerifyBatchRequest>(key);
  const auto add = [&](size_t i, v1::VerifyBatchRequest& request) {
    v1::SignedItem& item = *request.add_items();
    // Whatever is longer than the longest signature is invalid all the same.
    item.set_signature(
        std::string(AsText(items[i].signature).substr(0, MlDsa87::kSignatureBytes + 1)));
    return Fill(items[i].message, *item.mutable_item()) + item.signature().size();
  };
  const auto take = [&](size_t i, const v1::VerifyBatchResponse& reply) {
    for (const v1::VerifyResult& result : reply.results()) {
      results[i++] = result.has_error() ? Verdict(ToStatus(result.error())) : result.valid();
    }
  };
  SIGMILL_RETURN_IF_ERROR(CallInChunks(items.size(), kItemsPerBatch, [&](size_t first, size_t end) {
    return CallBatch(connection_, &v1::Signer::Stub::VerifyBatch, blank, first, end, add, take);
  }));
  return results;
}

absl::StatusOr<VersionedPublicKey> Client::GetPublicKey(const KeyName& key) {
  SIGMILL_ASSIGN_OR_RETURN(const v1::GetPublicKeyResponse reply,
                           connection_.Call(&v1::Signer::Stub::GetPublicKey, [&] {
                             return RequestFor<v1::GetPublicKeyRequest>(key);
                           }));
  auto public_key = PublicKey::FromRaw(AsBytes(reply.raw()));
  if (public_key == nullptr) return absl::InternalError("the server's key is not an ML-DSA key");
  return VersionedPublicKey{std::move(public_key), reply.key_version(), reply.certificate()};
}

absl::StatusOr<Signed> Client::SignLarge(const KeyName& key, Document& document,
                                         bool deterministic) {
  if (const absl::Status fault = document.CheckPure(); !fault.ok()) return Signed{fault};
  auto first = RequestFor<v1::SignLargeRequest>(key);
  first.set_deterministic(deterministic);
  first.set_context(std::string(AsText(document.context())));
  absl::StatusOr<v1::SignResponse> reply;
  const absl::Status status = connection_.Repeat(
      [&](Endpoint& used, grpc::ClientContext& context, size_t& /*items*/) {
        return Upload(used.stub, context, connection_.options().timeout, first, document, reply);
      },
      /*upload=*/true);
  if (absl::IsPermissionDenied(status)) return Signed{status};  // as an item of a batch would be
  SIGMILL_RETURN_IF_ERROR(status);
  if (!reply.ok()) return Signed{reply.status()};
  return Signed{SharedBytes(reply->signature()), reply->key_version()};
}

// An empty call, so that the server gives its own reason, and has the refusal in its audit log.
absl::Status Client::Try(const KeyName& key, Use use) {
  using Stub = v1::Signer::Stub;
  if (use == Use::kPublicKey) return GetPublicKey(key).status();
  if (use == Use::kSign) {
    return connection_.Call(&Stub::SignBatch, [&] { return RequestFor<v1::SignBatchRequest>(key); })
        .status();
  }
  return connection_
      .Call(&Stub::VerifyBatch, [&] { return RequestFor<v1::VerifyBatchRequest>(key); })
      .status();
}

absl::StatusOr<std::map<std::string, KeyVersions>> Client::ListKeys() {
  SIGMILL_ASSIGN_OR_RETURN(
      const v1::ListKeysResponse reply,
      connection_.Call(&v1::Signer::Stub::ListKeys, [] { return v1::ListKeysRequest(); }));
  std::map<std::string, KeyVersions> keys;
  for (const v1::KeyInfo& info : reply.keys()) {
    keys[info.name()] = {{info.versions().begin(), info.versions().end()},
                         info.key_version(),
                         AlgorithmNamed(info.algorithm()),
                         info.needs_sign_large(),
                         info.needs_sign_jwt(),
                         info.object_id()};
  }
  return keys;
}

absl::StatusOr<KeyVersions> Client::ListVersions(const KeyName& key, Use use) {
  SIGMILL_ASSIGN_OR_RETURN(const auto keys, ListKeys());
  if (const auto found = keys.find(key.name); found != keys.end()) {
    const KeyVersions& versions = found->second;
    if (key.version == 0 || std::ranges::count(versions.enabled, key.version) > 0) return versions;
  }
  SIGMILL_RETURN_IF_ERROR(Try(key, use));
  return absl::AbortedError("key " + Quoted(key.name) + " has just changed; try again");
}

}  // namespace

absl::StatusOr<SingleCall> SingleCall::ForJwt(const KeyName& key, std::string_view claims,
                                              const std::string& type) {
  SIGMILL_RETURN_IF_ERROR(keys::ParseClaims(claims).status());
  SIGMILL_RETURN_IF_ERROR(keys::CheckJwtType(type));
  return SingleCall{.key = key, .message = Message::Pure(AsBytes(claims)), .jwt_type = type};
}

absl::StatusOr<std::unique_ptr<Remote>> Connect(Options options) {
  SIGMILL_ASSIGN_OR_RETURN(const auto channel, NewChannel(options));
  return std::make_unique<Client>(std::move(options), channel);
}

}  // namespace sigmill::client
