#include "client/client.h"

#include "absl/time/clock.h"
#include "keys/formats/jws.h"
#include "keys/formats/jwt.h"
#include "keys/formats/public_key.h"
#include "sdk/cpp/items.h"
#include "sigmill/client.h"

namespace sigmill::remote {
namespace {

template <class T>
T OrThrow(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  throw Error(result.status().raw_code(), std::string(result.status().message()));
}

Signature ToSignature(const client::Signed& answer) {
  return {std::string(answer.signature.value_or(SharedBytes()).view()), answer.key_version,
          std::string(answer.signature.status().message())};
}

// Fulfils the promise, and then calls `after`.
void Start(client::Remote& remote, const Key& key, const Item& item, const CallOptions& options,
           const std::shared_ptr<std::promise<Signature>>& promise, std::function<void()> after) {
  auto done = [promise, after = std::move(after)](absl::StatusOr<client::Signed> answer) {
    try {
      promise->set_value(ToSignature(OrThrow(std::move(answer))));
    } catch (const Error&) {
      promise->set_exception(std::current_exception());
    }
    after();
  };
  const absl::StatusOr<Message> message = ToMessage(item);
  if (!message.ok()) return done(client::Signed{message.status()});
  remote.SignAsync({{key.name, key.version}, *message, options.deterministic, options.deadline},
                   std::move(done));
}

}  // namespace

struct Client::Parts {
  std::unique_ptr<client::Remote> client;
};

Client::Client(const Options& o)
    : parts_(std::make_unique<Parts>(
          OrThrow(client::Connect({o.address, o.tls, o.ca, o.certificate, o.private_key,
                                   o.server_name, o.token, o.allow_insecure, o.timeout})))) {}

// A callback may still use the client while this waits.
Client::~Client() { parts_->client->AwaitCalls(); }

std::vector<Signature> Client::Sign(const Key& key, std::span<const Item> items,
                                    bool deterministic) {
  std::vector<Signature> results(items.size());
  std::vector<Message> messages;
  for (size_t i = 0; i < items.size(); ++i) {
    const absl::StatusOr<Message> message = ToMessage(items[i]);
    if (message.ok()) messages.push_back(*message);
    results[i].error = std::string(message.status().message());
  }
  const std::vector<client::Signed> answers =
      OrThrow(parts_->client->Sign({key.name, key.version}, messages, deterministic));
  auto answer = answers.begin();
  for (Signature& result : results) {
    if (result.error.empty()) result = ToSignature(*answer++);
  }
  return results;
}

Signatures Client::SignAll(const Key& key, std::span<const std::string_view> messages,
                           std::string_view context, bool deterministic) {
  std::vector<Message> items;
  items.reserve(messages.size());
  for (const std::string_view message : messages) {
    items.push_back(Message::Pure(AsBytes(message), AsBytes(context)));
  }
  const auto answers = std::make_shared<const std::vector<client::Signed>>(
      OrThrow(parts_->client->Sign({key.name, key.version}, items, deterministic)));
  Signatures all = {{}, answers};
  all.items.reserve(messages.size());
  for (const auto& [signature, key_version] : *answers) {
    if (!signature.ok()) {
      throw Error(signature.status().raw_code(), "message " + std::to_string(all.items.size()) +
                                                     ": " +
                                                     std::string(signature.status().message()));
    }
    all.items.push_back({signature->view(), key_version});
  }
  return all;
}

std::future<Signature> Client::SignAsync(const Key& key, const Item& item,
                                         const CallOptions& options) {
  const auto promise = std::make_shared<std::promise<Signature>>();
  std::future<Signature> future = promise->get_future();
  Start(*parts_->client, key, item, options, promise, [] {});
  return future;
}

void Client::SignThen(const Key& key, const Item& item,
                      std::function<void(std::future<Signature>)> done,
                      const CallOptions& options) {
  const auto promise = std::make_shared<std::promise<Signature>>();
  Start(*parts_->client, key, item, options, promise,
        [promise, done = std::move(done)] { done(promise->get_future()); });
}

std::future<std::string> Client::SignJwt(const Key& key, std::string_view claims,
                                         const std::string& typ, const CallOptions& options) {
  const auto promise = std::make_shared<std::promise<std::string>>();
  std::future<std::string> future = promise->get_future();
  const auto done = [promise](absl::StatusOr<client::Signed> answer) {
    try {
      promise->set_value(std::string(OrThrow(OrThrow(std::move(answer)).signature).view()));
    } catch (const Error&) {
      promise->set_exception(std::current_exception());
    }
  };
  auto call = client::SingleCall::ForJwt({key.name, key.version}, claims, typ);
  if (options.deterministic) call = absl::InvalidArgumentError("a token is always signed hedged");
  if (call.ok()) call->deadline = options.deadline;
  call.ok() ? parts_->client->SignAsync(*call, done) : done(call.status());
  return future;
}

std::string Client::VerifyJwt(const Key& key, std::string_view token, const JwtChecks& checks) {
  keys::Jws jws = OrThrow(keys::ParseJws(token));
  const client::SignedMessage claim = {Message::Pure(AsBytes(jws.signing_input)),
                                       AsBytes(jws.signature)};
  const keys::JwtRules rules = {checks.issuer, checks.audience, absl::FromChrono(checks.leeway)};
  const bool valid =
      OrThrow(OrThrow(parts_->client->Verify({key.name, key.version}, {&claim, 1}))[0]);
  const absl::Status fault = valid
                                 ? rules.CheckAll(jws.payload, absl::Now())
                                 : absl::InvalidArgumentError("the token's signature is not valid");
  return OrThrow(fault.ok() ? absl::StatusOr<std::string>(std::move(jws.payload)) : fault);
}

std::string PublicKey::kid() const {
  const auto key = sigmill::PublicKey::FromRaw(AsBytes(raw));
  return key != nullptr ? keys::Thumbprint(*key) : "";
}

std::vector<bool> Client::Verify(const Key& key, std::span<const Item> items,
                                 std::span<const std::string> signatures) {
  if (items.size() != signatures.size()) {
    throw Error(static_cast<int>(absl::StatusCode::kInvalidArgument),
                "each item needs one signature");
  }
  // A faulty item keeps its empty signature.
  std::vector<client::SignedMessage> claims(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    if (const auto message = ToMessage(items[i]); message.ok()) {
      claims[i] = {*message, AsBytes(signatures[i])};
    }
  }
  std::vector<bool> valid;
  for (const auto& verdict : OrThrow(parts_->client->Verify({key.name, key.version}, claims))) {
    valid.push_back(verdict.value_or(false));
  }
  return valid;
}

PublicKey Client::GetPublicKey(const Key& key) {
  const auto [found, version, certificate] =
      OrThrow(parts_->client->GetPublicKey({key.name, key.version}));
  return {std::string(Name(found->algorithm)), version, std::string(AsText(found->bytes))};
}

}  // namespace sigmill::remote
