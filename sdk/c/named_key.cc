// A key on a server or in a key directory, which the agent uses for us.
#include "sdk/c/key.h"

namespace sigmill::capi {
namespace {

Description TakePublicKey(Frame& reply) {
  const uint32_t version = reply.Number();
  auto key = PublicKey::FromRaw(reply.Field());
  if (key == nullptr) throw Failure(SIGMILL_INTERNAL, "the agent sent no ML-DSA key");
  return {version, std::move(key)};
}

class NamedKey final : public Key {
 public:
  NamedKey(std::shared_ptr<Link> link, std::string name, uint32_t version)
      : link_(std::move(link)), name_(std::move(name)), version_(version) {}

  Description Describe() override {
    Frame reply = link_->Ask(Frame().Put(Verb::kDescribe, name_, version_));
    Description description = TakePublicKey(reply);
    description.certificate = reply.Text();
    return description;
  }

  std::vector<Outcome> Sign(std::span<const SignTask> tasks, bool deterministic,
                            uint32_t version) override {
    return AskInParts(
        Frame().Put(Verb::kSign, name_, Or(version), deterministic), tasks,
        [](Frame& request, const SignTask& task) { request.Put(task.message); },
        [](Frame& reply, const SignTask& task) {
          task.signature->key_version = reply.Number();
          const Bytes bytes = reply.Field();
          task.signature->size = std::min(bytes.size(), sizeof task.signature->bytes);
          std::copy_n(bytes.data(), task.signature->size, task.signature->bytes);
        });
  }

  // What is longer than the longest signature is invalid all the same.
  std::vector<Outcome> Verify(std::span<const Claim> claims, uint32_t version) override {
    return AskInParts(
        Frame().Put(Verb::kVerify, name_, Or(version)), claims,
        [](Frame& request, const Claim& claim) {
          request.Put(claim.message,
                      AsText(claim.signature).substr(0, SIGMILL_MAX_SIGNATURE_BYTES + 1));
        },
        [](Frame& /*reply*/, const Claim& /*claim*/) {});
  }

  std::vector<Description> MuKeys(bool signing) override {
    std::vector<Description> keys;
    Frame reply = link_->Ask(Frame().Put(Verb::kMuKeys, name_, version_, signing));
    while (!reply.done()) keys.push_back(TakePublicKey(reply));
    return keys;
  }

 private:
  static constexpr size_t kPartItems = 4096;
  static constexpr size_t kPartBytes = size_t{32} << 20;  // and one item more

  [[nodiscard]] uint32_t Or(uint32_t version) const { return version != 0 ? version : version_; }

  template <class Item>
  std::vector<Outcome> AskInParts(const Frame& head, std::span<const Item> items, auto put,
                                  auto take) {
    std::vector<Outcome> outcomes;
    while (outcomes.size() < items.size()) {
      Frame request = head;
      size_t end = outcomes.size();
      const size_t last = std::min(items.size(), end + kPartItems);
      while (end < last && request.size() < kPartBytes) put(request, items[end++]);
      for (Frame reply = link_->Ask(request); outcomes.size() < end;) {
        outcomes.push_back({reply.Status(), reply.Text()});
        take(reply, items[outcomes.size() - 1]);
      }
    }
    return outcomes;
  }

  const std::shared_ptr<Link> link_;
  const std::string name_;
  const uint32_t version_;
};

}  // namespace

std::shared_ptr<Key> NewNamedKey(std::shared_ptr<Link> link, std::string name, uint32_t version) {
  link->Allow(name);
  return std::make_shared<NamedKey>(std::move(link), std::move(name), version);
}

}  // namespace sigmill::capi
