// What the C library and its agent say to each other. docs/architecture.md says why there is one.
//
// The agent's standard input is a socket, over which each process of the host hands it
// connections. A connection carries one request at a time, and starts with kOpen or kPing. A reply
// is a status and a text, and if that is SIGMILL_OK, what follows the arrow below.
//
// A process inherits connections too, so each request carries its sender's user, which the kernel
// vouches for.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <functional>
#include <optional>
#include <string_view>

#include "mldsa/message.h"
#include "mldsa/secret.h"
#include "sdk/c/values.h"

namespace sigmill::capi {

// A daemon may outlive an upgrade, and then start a newer agent. Raise this with any change.
inline constexpr uint32_t kProtocol = 3;

// KEY is a name and a version. MESSAGE is a form, a payload and a context. Parts in braces repeat
// to the end of the frame.
enum class Verb : uint8_t {
  kOpen,      // kProtocol, working directory, {setting} -> the timeout in milliseconds
  kAllow,     // {name} -> ; which any user may then use
  kList,      // -> {name, version, current version, its algorithm, object id}
  kChange,    // KEY, kind, algorithm, seconds, object id -> version, made
  kVersions,  // name or nothing -> {name, version, state, algorithm, kid, time made}
  kDescribe,  // KEY -> version, public key, certificate
  kSign,      // KEY, deterministic, {MESSAGE} -> {status, text, version, signature}
  kVerify,    // KEY, {MESSAGE, signature} -> {status, text}
  kMuKeys,    // KEY, signing -> {version, public key}
  kPing,      // ->
};

enum class ChangeKind : uint8_t { kCreate, kRotate, kStage, kActivate, kDisable, kEnable, kRetire };

inline constexpr size_t kPayloadBytes = size_t{1} << 30;
inline constexpr std::string_view kMuForm = "mu";

// A message that can be framed, or else why not.
inline Result<Message> ToMessage(std::string_view form, Bytes payload, Bytes context) {
  Message message = {Message::Kind::kPure, payload, context, PreHashNamed(form)};
  if (!form.empty())
    message.kind = form == kMuForm ? Message::Kind::kMu : Message::Kind::kPreHashed;
  if (message.kind == Message::Kind::kPreHashed && message.hash == nullptr) {
    return Error{R"(the form must be NULL, "mu", or a hash such as "SHA2-512" or "SHAKE-256")"};
  }
  if (payload.size() > kPayloadBytes) return Error{"the payload is over 1 GiB; use a stream"};
  if (auto fault = FramingFault(message)) return Error{*std::move(fault)};
  return message;
}

// Bytes with a T beside them, for sendmsg() and recvmsg().
template <class T>
struct SocketMessage {
  SocketMessage(void* bytes, size_t size) : data{bytes, size} {}
  SocketMessage(const SocketMessage&) = delete;

  void Attach(int type, const T& value) {
    cmsghdr* const first = CMSG_FIRSTHDR(&header);
    *first = {CMSG_LEN(sizeof value), SOL_SOCKET, type};
    std::memcpy(CMSG_DATA(first), &value, sizeof value);
  }

  [[nodiscard]] std::optional<T> Attached(int type) const {
    const cmsghdr* const first = CMSG_FIRSTHDR(&header);
    if (first == nullptr || first->cmsg_type != type) return std::nullopt;
    T value{};
    std::memcpy(&value, CMSG_DATA(first), sizeof value);
    return value;
  }

  iovec data;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(T))] = {};
  msghdr header = {nullptr, 0, &data, 1, control, sizeof control, 0};
};

// Numbers, and fields that start with their size. On the socket, so does the whole.
class Frame {
 public:
  template <class... Parts>
  Frame& Put(const Parts&... parts) {
    (Add(parts), ...);
    return *this;
  }

  [[nodiscard]] size_t size() const { return bytes_.size(); }
  [[nodiscard]] bool done() const { return read_ == bytes_.size(); }

  uint32_t Number() {
    uint32_t number = 0;
    std::memcpy(&number, Take(sizeof number).data(), sizeof number);
    return number;
  }
  Bytes Field() { return Take(Number()); }
  std::string Text() { return std::string(AsText(Field())); }
  sigmill_status Status() { return static_cast<sigmill_status>(Number()); }

  // These two return false if the other side has gone. They call `on_stall`, which may throw, each
  // time that the socket's timeout passes or a signal comes.
  using OnStall = std::function<void()>;
  bool Send(int socket, const OnStall& on_stall = [] {}) {
    const auto size = static_cast<uint32_t>(bytes_.size());
    std::memcpy(bytes_.data(), &size, sizeof size);
    const ucred self = {getpid(), geteuid(), getegid()};
    return Move(0, on_stall, [&](uint8_t* at, size_t left) {
      SocketMessage<ucred> parcel(at, left);
      parcel.Attach(SCM_CREDENTIALS, self);
      return sendmsg(socket, &parcel.header, MSG_NOSIGNAL);
    });
  }

  bool Receive(int socket, const OnStall& on_stall = [] {}) {
    trusted_ = true;
    const auto receive = [&](uint8_t* at, size_t left) {
      SocketMessage<ucred> parcel(at, left);
      const ssize_t got = recvmsg(socket, &parcel.header, MSG_CMSG_CLOEXEC);
      const std::optional<ucred> sender = got > 0 ? parcel.Attached(SCM_CREDENTIALS) : std::nullopt;
      if (got > 0)
        trusted_ &= sender && sender->pid != 0 && (sender->uid == 0 || sender->uid == geteuid());
      return got;
    };
    bytes_.resize(kHeaderBytes);
    read_ = 0;
    if (!Move(0, on_stall, receive)) return false;
    const size_t size = Number();
    if (size < kHeaderBytes || size > 2 * kPayloadBytes) return false;
    bytes_.resize(size);
    return Move(kHeaderBytes, on_stall, receive);
  }

  // Whether all of it was sent by this process's user, or by root. The socket needs SO_PASSCRED.
  [[nodiscard]] bool trusted() const { return trusted_; }

 private:
  static constexpr size_t kHeaderBytes = sizeof(uint32_t);

  void Append(const void* data, size_t size) {
    bytes_.resize(bytes_.size() + size);
    if (size > 0) std::memcpy(&bytes_[bytes_.size() - size], data, size);
  }
  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void Add(T value) {
    const auto number = static_cast<uint32_t>(value);
    Append(&number, sizeof number);
  }
  void Add(Bytes field) {
    Add(field.size());
    Append(field.data(), field.size());
  }
  void Add(std::string_view text) { Add(AsBytes(text)); }
  void Add(const Message& message) {
    const bool mu = message.kind == Message::Kind::kMu;
    Put(message.hash != nullptr ? message.hash->name
        : mu                    ? kMuForm
                                : "",
        message.payload, message.context);
  }

  Bytes Take(size_t size) {
    if (size > bytes_.size() - read_) {
      throw Failure(SIGMILL_INTERNAL, "a frame between the library and its agent is cut short");
    }
    return Bytes(bytes_).subspan(std::exchange(read_, read_ + size), size);
  }

  bool Move(size_t from, const OnStall& on_stall, auto step) {
    while (from < bytes_.size()) {
      const ssize_t moved = step(&bytes_[from], bytes_.size() - from);
      if (moved > 0) {
        from += moved;
      } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
        on_stall();
      } else {
        return false;
      }
    }
    return true;
  }

  SecretBytes bytes_ = SecretBytes(kHeaderBytes);
  size_t read_ = kHeaderBytes;
  bool trusted_ = false;
};

}  // namespace sigmill::capi
