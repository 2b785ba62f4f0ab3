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
#include "client/upload.h"

namespace sigmill::client {
namespace {

constexpr size_t kItemsPerCall = BatchSize::kMost;
constexpr size_t kBytesPerCall = limits::kRequestBytes / 4;  // and one item more
constexpr size_t kCallsInFlight = 8;

// add(i, request) adds item i to a copy of `blank`, and returns its size. take(i, reply) gets the
// results from item i on. Both are called on several threads.
template <class Request, class Reply, class Add, class Take>
absl::Status CallInChunks(Connection& connection, Connection::Method<Request, Reply> method,
                          const Request& blank, size_t count, Add add, Take take) {
  std::atomic<size_t> unclaimed = 0;
  const auto send = [&](size_t first, size_t end) -> absl::Status {
    for (size_t next = first; first < end; first = next) {
      const auto build = [&] {
        Request request = blank;
        const size_t last = std::min(end, first + connection.batch_size());
        size_t bytes = 0;
        for (next = first; next < last && bytes < kBytesPerCall; ++next) {
          bytes += add(next, request);
        }
        return request;
      };
      SIGMILL_ASSIGN_OR_RETURN(Reply reply, connection.Call(method, build));
      SIGMILL_RETURN_IF_ERROR(connection.CheckCount(reply.results_size(), next - first));
      take(first, reply);
    }
    return absl::OkStatus();
  };
  const auto work = [&] {
    absl::Status status;
    for (size_t first = 0; status.ok() && (first = unclaimed.fetch_add(kItemsPerCall)) < count;) {
      status = send(first, std::min(count, first + kItemsPerCall));
    }
    unclaimed = count;
    return status;
  };
  std::vector<std::future<absl::Status>> helpers;
  while (helpers.size() + 1 < std::min(kCallsInFlight, CeilDiv(count, kItemsPerCall))) {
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

  [[nodiscard]] size_t chunk_items() const override { return kCallsInFlight * kItemsPerCall; }
  [[nodiscard]] std::string where() const override {
    return "through " + connection_.options().address;
  }

 private:
  absl::StatusOr<std::vector<Signed>> SignInChunks(const KeyName& key,
                                                   std::span<const Message> messages,
                                                   bool deterministic);
  absl::Status Try(const KeyName& key, Use use);

  Connection connection_;
  Merger merger_{connection_};
};

absl::StatusOr<std::vector<Signed>> Client::Sign(const KeyName& key,
                                                 std::span<const Message> messages,
                                                 bool deterministic) {
  if (messages.size() != 1) return SignInChunks(key, messages, deterministic);
  const SingleCall call = {key, messages[0], deterministic};
  if (const std::shared_ptr<void> alone = merger_.GoAlone(call)) {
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
  SIGMILL_RETURN_IF_ERROR(CallInChunks(
      connection_, &v1::Signer::Stub::SignBatch, blank, messages.size(),
      [&](size_t i, v1::SignBatchRequest& request) {
        return Fill(messages[i], *request.add_items());
      },
      [&](size_t i, v1::SignBatchResponse& reply) {
        for (v1::SignResult& result : *reply.mutable_results()) {
          results[i++] = ToSigned(result, reply.key_version());
        }
      }));
  return results;
}

absl::StatusOr<std::vector<Verdict>> Client::Verify(const KeyName& key,
                                                    std::span<const SignedMessage> items) {
  std::vector<Verdict> results(items.size());
  SIGMILL_RETURN_IF_ERROR(CallInChunks(
      connection_, &v1::Signer::Stub::VerifyBatch, RequestFor<v1::VerifyBatchRequest>(key),
      items.size(),
      [&](size_t i, v1::VerifyBatchRequest& request) {
        v1::SignedItem& item = *request.add_items();
        // Whatever is longer than the longest signature is invalid all the same.
        item.set_signature(
            std::string(AsText(items[i].signature).substr(0, MlDsa87::kSignatureBytes + 1)));
        return Fill(items[i].message, *item.mutable_item()) + item.signature().size();
      },
      [&](size_t i, const v1::VerifyBatchResponse& reply) {
        for (const v1::VerifyResult& result : reply.results()) {
          results[i++] = result.has_error() ? Verdict(ToStatus(result.error())) : result.valid();
        }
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
  const absl::Status status =
      connection_.Repeat([&](auto& stub, grpc::ClientContext& context, size_t& /*items*/) {
        return Upload(stub, context, connection_.options().timeout, first, document, reply);
      });
  if (absl::IsPermissionDenied(status)) return Signed{status};  // as an item of a batch would be
  SIGMILL_RETURN_IF_ERROR(status);
  if (!reply.ok()) return Signed{reply.status()};
  return Signed{reply->signature(), reply->key_version()};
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
                         info.needs_sign_large()};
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

absl::StatusOr<std::unique_ptr<Remote>> Connect(Options options) {
  SIGMILL_ASSIGN_OR_RETURN(const auto channel, NewChannel(options));
  return std::make_unique<Client>(std::move(options), channel);
}

}  // namespace sigmill::client
