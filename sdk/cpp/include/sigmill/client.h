// Signs and verifies batches on Sigmill servers. Link sigmill::client.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace sigmill::remote {

// A fault of the whole call.
class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& what) : std::runtime_error(what), code_(code) {}
  [[nodiscard]] int code() const { return code_; }  // gRPC's

 private:
  int code_;
};

struct Options {
  // HOST:PORT or unix:PATH. Calls are spread over the healthy ones of several HOST:PORT with commas
  // between them, or of all the addresses of dns:///NAME:PORT.
  std::string address;

  bool tls = false;              // each of the next four implies it
  std::string ca = {};           // in PEM; by default the system's authorities
  std::string certificate = {};  // in PEM
  std::string private_key = {};  // in PEM
  std::string server_name = {};  // in the server's certificate; by default the first host

  std::string token = {};
  bool allow_insecure = false;  // the token may leave this machine without TLS

  // How long to keep trying while the server is away or sheds work.
  std::chrono::milliseconds timeout{60'000};
};

struct Key {
  std::string name;
  uint32_t version = 0;  // the current one
};

struct Item {
  std::string_view data;  // a message of up to 1 MiB, or else what the last two say
  std::string_view context = {};
  std::string_view prehash = {};  // `data` is a digest by this hash, such as "SHA2-512"
  bool mu = false;                // `data` is the 64-byte mu
};

struct Signature {
  std::string bytes;  // empty if the item failed
  uint32_t key_version = 0;
  std::string error;
};

// The signatures of SignAll, which stay in the buffers that they arrived in.
struct Signatures {
  struct View {
    std::string_view bytes;
    uint32_t key_version = 0;
  };

  std::vector<View> items;
  std::shared_ptr<const void> owner;  // of what they point to
};

struct PublicKey {
  [[nodiscard]] std::string kid() const;  // as a token's header has it

  std::string algorithm;
  uint32_t version = 0;
  std::string raw;
};

struct CallOptions {
  bool deterministic = false;

  // The call ends by then, with DEADLINE_EXCEEDED. The client's timeout holds as well.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
};

// What VerifyJwt asks of a token's claims, beside its exp and nbf.
struct JwtChecks {
  std::optional<std::string> issuer = {};
  std::optional<std::string> audience = {};  // without it, a token may name none
  std::chrono::seconds leeway{0};            // for clocks that differ
};

// Batches may have any size, and results keep their order. Any number of threads may share one.
// Calls that sign one item are merged into batches while others are under way.
class Client {
 public:
  explicit Client(const Options& options);  // it connects at the first call
  ~Client();                                // it waits for the calls that are under way

  std::vector<Signature> Sign(const Key& key, std::span<const Item> items,
                              bool deterministic = false);

  // The fastest way, since it copies no signature. It throws if any message fails.
  Signatures SignAll(const Key& key, std::span<const std::string_view> messages,
                     std::string_view context = {}, bool deterministic = false);

  // These two copy the item, and do not wait. The future's get() throws what Sign would, or
  // RESOURCE_EXHAUSTED if the client holds 256 MiB of such calls already.
  std::future<Signature> SignAsync(const Key& key, const Item& item,
                                   const CallOptions& options = {});

  // `done` gets a future that is ready, on the client's own thread, or inside this call if the item
  // is faulty. It may make further calls, but holds up all other results and deadlines until it
  // returns. It must not throw, destroy the client, or wait for another future.
  void SignThen(const Key& key, const Item& item, std::function<void(std::future<Signature>)> done,
                const CallOptions& options = {});

  // `claims` is one JSON object. It is merged as SignAsync is, and the future's get() gives the
  // token, or throws. `options.deterministic` must be false.
  std::future<std::string> SignJwt(const Key& key, std::string_view claims,
                                   const std::string& typ = {}, const CallOptions& options = {});

  // Returns the claims, or throws with INVALID_ARGUMENT. The server checks the signature.
  std::string VerifyJwt(const Key& key, std::string_view token, const JwtChecks& checks = {});

  // A faulty item is not valid.
  std::vector<bool> Verify(const Key& key, std::span<const Item> items,
                           std::span<const std::string> signatures);

  PublicKey GetPublicKey(const Key& key);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sigmill::remote
#pragma GCC visibility pop
