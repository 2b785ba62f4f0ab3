// The entry points. They check their arguments, and turn exceptions into statuses.
#include <cstdio>

#include "sdk/c/stream.h"

using namespace sigmill;
using namespace sigmill::capi;

struct sigmill_handle {
  std::shared_ptr<Link> link;
};
struct sigmill_key {
  std::shared_ptr<Key> key;
};
struct sigmill_stream : Stream {
  using Stream::Stream;
};

namespace {

thread_local char last_error[1024];

sigmill_status Report(sigmill_status status, const char* why) {
  std::snprintf(last_error, sizeof last_error, "%s", *why ? why : sigmill_status_text(status));
  return status;
}

sigmill_status Guarded(auto body) {
  try {
    body();
    return SIGMILL_OK;
  } catch (const Failure& failure) {
    return Report(failure.status, failure.what());
  } catch (const std::bad_alloc&) {
    return Report(SIGMILL_NO_MEMORY, "");
  } catch (const std::exception& error) {
    return Report(SIGMILL_INTERNAL, error.what());
  }
}

template <class T>
T* Given(T* pointer) {
  if (pointer == nullptr) throw Failure(SIGMILL_BAD_ARGUMENT, "an argument is NULL");
  return pointer;
}

// What is made is NULL if that fails.
template <class T>
sigmill_status Made(T** result, auto make) {
  return Guarded([&] {
    *Given(result) = nullptr;
    *result = make();
  });
}

bool IsDeterministic(unsigned flags) {
  if ((flags & ~SIGMILL_DETERMINISTIC) != 0) throw Failure(SIGMILL_BAD_ARGUMENT, "unknown flags");
  return flags != 0;
}

void Raise(const Outcome& outcome) {
  if (outcome.status != SIGMILL_OK) throw Failure(outcome.status, outcome.why);
}

void Settle(sigmill_signature& signature, sigmill_status status) {
  signature.status = status;
  if (status != SIGMILL_OK) signature.size = signature.key_version = 0;
}

// Gives run() an item(i, message) for each sound message, and tells settle() how each has ended.
sigmill_status Batch(const sigmill_message* messages, size_t count, auto item, auto run,
                     auto settle) {
  std::vector<Outcome> outcomes;
  const sigmill_status whole = Guarded([&] {
    outcomes.resize(count);
    std::vector<decltype(item(0, Message()))> items;
    for (size_t i = 0; i < count; ++i) {
      const auto& [payload, context, form] = Given(messages)[i];
      Result<Message> message = ToMessage(form ? form : "", FromC(payload), FromC(context));
      if (message.ok()) items.push_back(item(i, *message));
      if (!message.ok()) outcomes[i] = {SIGMILL_BAD_ARGUMENT, message.error().message};
    }
    std::vector<Outcome> answers = run(items);
    for (auto next = answers.begin(); Outcome & outcome : outcomes) {
      if (outcome.status == SIGMILL_OK) outcome = std::move(*next++);
    }
  });
  for (size_t i = 0; i < count; ++i) settle(i, whole != SIGMILL_OK ? whole : outcomes[i].status);
  if (whole != SIGMILL_OK) return whole;
  return Guarded([&] {
    for (size_t i = 0; i < count; ++i) {
      auto& [status, why] = outcomes[i];
      if (status == SIGMILL_OK) continue;
      if (why.empty()) why = sigmill_status_text(status);
      throw Failure(status, count == 1 ? why : "item " + std::to_string(i) + ": " + why);
    }
  });
}

struct KeyInfo : sigmill_key_info {
  explicit KeyInfo(Description described)
      : sigmill_key_info(), key(std::move(described)), der(keys::PublicKeyDer(*key.public_key)) {
    algorithm = ToC(key.public_key->algorithm);
    version = key.version;
    public_key = ToC(key.public_key->bytes);
    public_key_der = ToC(AsBytes(der));
    certificate = ToC(AsBytes(key.certificate));
    if (key.pair == nullptr) return;
    seed = ToC(key.pair->seed);
    private_key = ToC(key.pair->private_key);
  }

  const Description key;
  const std::string der;
};

// Returns the version that it has made or changed, if any.
uint32_t Change(sigmill_handle* handle, const char* name, uint32_t version, ChangeKind kind,
                sigmill_algorithm algorithm = SIGMILL_UNKNOWN_ALGORITHM, uint32_t if_older_than = 0,
                Bytes object_id = {}) {
  Frame reply =
      Given(handle)->link->AskOnce(Frame().Put(Verb::kChange, std::string_view(Given(name)),
                                               version, kind, algorithm, if_older_than, object_id));
  const uint32_t concerned = reply.Number();
  return reply.Number() != 0 ? concerned : 0;
}

}  // namespace

const char* sigmill_status_text(sigmill_status status) {
  constexpr std::array kTexts = {"success",
                                 "the signature is not valid",
                                 "bad argument",
                                 "bad settings",
                                 "the server is unavailable",
                                 "the token or passphrase is refused",
                                 "permission denied",
                                 "no such key",
                                 "the key cannot be used",
                                 "the key exists",
                                 "over a limit",
                                 "not supported",
                                 "out of memory",
                                 "internal error"};
  static_assert(kTexts.size() == SIGMILL_INTERNAL + 1);
  return static_cast<size_t>(status) < kTexts.size() ? kTexts[status] : "unknown status";
}

const char* sigmill_last_error() { return last_error; }

size_t sigmill_signature_bytes(sigmill_algorithm algorithm) {
  size_t size = 0;
  Guarded([&] { size = SignatureBytes(FromC(algorithm)); });
  return size;
}

sigmill_status sigmill_open(const char* const* settings, sigmill_handle** handle) {
  return Made(handle, [&] {
    std::vector<std::string_view> list;
    while (settings != nullptr && *settings != nullptr) list.emplace_back(*settings++);
    return new sigmill_handle{std::make_shared<Link>(list)};
  });
}

void sigmill_close(sigmill_handle* handle) { delete handle; }

sigmill_status sigmill_list_keys(sigmill_handle* handle,
                                 void (*visit)(const sigmill_listed_key*, void*), void* argument) {
  return Guarded([&] {
    Given(visit);
    for (Frame reply = Given(handle)->link->Ask(Frame().Put(Verb::kList)); !reply.done();) {
      const std::string name = reply.Text();
      const sigmill_listed_key key = {name.c_str(), reply.Number(), reply.Number(),
                                      static_cast<sigmill_algorithm>(reply.Number()),
                                      ToC(reply.Field())};
      visit(&key, argument);
    }
  });
}

sigmill_status sigmill_list_versions(sigmill_handle* handle, const char* name,
                                     void (*visit)(const sigmill_key_version*, void*),
                                     void* argument) {
  return Guarded([&] {
    Given(visit);
    const std::string_view only = name != nullptr ? name : "";
    for (Frame reply = Given(handle)->link->Ask(Frame().Put(Verb::kVersions, only));
         !reply.done();) {
      const std::string key = reply.Text();
      const uint32_t number = reply.Number();
      const std::string state = reply.Text();
      const auto algorithm = static_cast<sigmill_algorithm>(reply.Number());
      const std::string kid = reply.Text();
      const sigmill_key_version version = {key.c_str(), number,      state.c_str(),
                                           algorithm,   kid.c_str(), std::stoll(reply.Text())};
      visit(&version, argument);
    }
  });
}

sigmill_status sigmill_create_key(sigmill_handle* handle, const char* name,
                                  sigmill_algorithm algorithm) {
  return sigmill_create_key_with_id(handle, name, algorithm, {});
}

sigmill_status sigmill_create_key_with_id(sigmill_handle* handle, const char* name,
                                          sigmill_algorithm algorithm, sigmill_bytes object_id) {
  return Guarded([&] {
    Change(handle, name, 0, ChangeKind::kCreate, ToC(FromC(algorithm)), 0, FromC(object_id));
  });
}

sigmill_status sigmill_rotate_key(sigmill_handle* handle, const char* name, sigmill_rotation step,
                                  sigmill_algorithm algorithm, uint32_t if_older_than,
                                  uint32_t* version) {
  constexpr std::array kSteps = {ChangeKind::kRotate, ChangeKind::kStage, ChangeKind::kActivate};
  if (version != nullptr) *version = 0;
  return Guarded([&] {
    if (static_cast<size_t>(step) >= kSteps.size())
      throw Failure(SIGMILL_BAD_ARGUMENT, "the step is not known");
    const uint32_t made = Change(handle, name, 0, kSteps[step], algorithm, if_older_than);
    if (version != nullptr) *version = made;
  });
}

sigmill_status sigmill_disable_key(sigmill_handle* handle, const char* name, uint32_t version) {
  return Guarded([&] { Change(handle, name, version, ChangeKind::kDisable); });
}

sigmill_status sigmill_enable_key(sigmill_handle* handle, const char* name, uint32_t version) {
  return Guarded([&] { Change(handle, name, version, ChangeKind::kEnable); });
}

sigmill_status sigmill_retire_key(sigmill_handle* handle, const char* name, uint32_t version) {
  return Guarded([&] { Change(handle, name, version, ChangeKind::kRetire); });
}

sigmill_status sigmill_key_open(sigmill_handle* handle, const char* name, uint32_t version,
                                sigmill_key** key) {
  return Made(
      key, [&] { return new sigmill_key{NewNamedKey(Given(handle)->link, Given(name), version)}; });
}

sigmill_status sigmill_key_import(sigmill_algorithm algorithm, sigmill_bytes seed,
                                  sigmill_bytes private_key, sigmill_bytes public_key,
                                  sigmill_key** key) {
  const auto part = [](sigmill_bytes bytes) {
    return bytes.size > 0 ? std::optional(FromC(bytes)) : std::nullopt;
  };
  return Made(key, [&] {
    return new sigmill_key{
        NewMemoryKey(FromC(algorithm), {part(seed), part(private_key), part(public_key)})};
  });
}

sigmill_status sigmill_key_generate(sigmill_algorithm algorithm, sigmill_key** key) {
  return Made(key, [&] { return new sigmill_key{GenerateMemoryKey(FromC(algorithm))}; });
}

void sigmill_key_free(sigmill_key* key) { delete key; }

sigmill_status sigmill_key_describe(sigmill_key* key, const sigmill_key_info** info) {
  return Made(info, [&] { return new KeyInfo(Given(key)->key->Describe()); });
}

void sigmill_key_info_free(const sigmill_key_info* info) {
  delete static_cast<const KeyInfo*>(info);
}

sigmill_status sigmill_sign(sigmill_key* key, const sigmill_message* message, unsigned flags,
                            sigmill_signature* signature) {
  return sigmill_sign_batch(key, message, 1, flags, signature);
}

sigmill_status sigmill_verify(sigmill_key* key, const sigmill_message* message,
                              sigmill_bytes signature) {
  sigmill_status verdict = SIGMILL_INTERNAL;
  return sigmill_verify_batch(key, message, &signature, 1, &verdict);
}

sigmill_status sigmill_sign_batch(sigmill_key* key, const sigmill_message* messages, size_t count,
                                  unsigned flags, sigmill_signature* signatures) {
  if (count > 0 && signatures == nullptr) return Guarded([&] { Given(signatures); });
  for (size_t i = 0; i < count; ++i) Settle(signatures[i], SIGMILL_INTERNAL);
  return Batch(
      messages, count,
      [&](size_t i, const Message& message) { return SignTask{message, &signatures[i]}; },
      [&](const auto& tasks) { return Given(key)->key->Sign(tasks, IsDeterministic(flags), 0); },
      [&](size_t i, sigmill_status status) { Settle(signatures[i], status); });
}

sigmill_status sigmill_verify_batch(sigmill_key* key, const sigmill_message* messages,
                                    const sigmill_bytes* signatures, size_t count,
                                    sigmill_status* verdicts) {
  if (count == 0) return Report(SIGMILL_BAD_ARGUMENT, "there is nothing to verify");
  if (verdicts == nullptr) return Guarded([&] { Given(verdicts); });
  return Batch(
      messages, count,
      [&](size_t i, const Message& message) { return Claim{message, FromC(Given(signatures)[i])}; },
      [&](const auto& claims) { return Given(key)->key->Verify(claims, 0); },
      [&](size_t i, sigmill_status status) { verdicts[i] = status; });
}

sigmill_status sigmill_sign_begin(sigmill_key* key, sigmill_bytes context,
                                  sigmill_stream** stream) {
  return Made(stream, [&] { return new sigmill_stream(Given(key)->key, true, FromC(context)); });
}

sigmill_status sigmill_verify_begin(sigmill_key* key, sigmill_bytes context,
                                    sigmill_stream** stream) {
  return Made(stream, [&] { return new sigmill_stream(Given(key)->key, false, FromC(context)); });
}

sigmill_status sigmill_stream_update(sigmill_stream* stream, const void* data, size_t size) {
  return Guarded([&] { Given(stream)->Update({data, size}); });
}

sigmill_status sigmill_stream_copy(const sigmill_stream* stream, sigmill_stream** copy) {
  return Made(copy, [&] { return new sigmill_stream(*Given(stream)); });
}

sigmill_status sigmill_sign_finish(const sigmill_stream* stream, unsigned flags,
                                   sigmill_signature* signature) {
  const sigmill_status status = Guarded([&] {
    Settle(*Given(signature), SIGMILL_INTERNAL);
    Raise(Given(stream)->Sign(IsDeterministic(flags), *signature));
  });
  if (signature != nullptr) Settle(*signature, status);
  return status;
}

sigmill_status sigmill_verify_finish(const sigmill_stream* stream, sigmill_bytes signature) {
  return Guarded([&] { Raise(Given(stream)->Verify(FromC(signature))); });
}

void sigmill_stream_free(sigmill_stream* stream) { delete stream; }
