#include "sdk/c/link.h"

#include <filesystem>
#include <optional>

#include "sdk/c/fork.h"

namespace sigmill::capi {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMostIdle = 256;

Frame Succeeded(std::optional<Frame> reply) {
  if (!reply) throw Failure(SIGMILL_INTERNAL, "the library's agent ended before it answered");
  const sigmill_status status = reply->Status();
  const std::string text = reply->Text();
  if (status != SIGMILL_OK) throw Failure(status, text);
  return *std::move(reply);
}

bool HandOver(const Socket& agent, const Socket& connection, const Frame::OnStall& on_stall) {
  char byte = 0;
  SocketMessage<int> parcel(&byte, 1);
  parcel.Attach(SCM_RIGHTS, connection.get());
  while (sendmsg(agent.get(), &parcel.header, MSG_NOSIGNAL) != 1) {
    if (errno != EAGAIN && errno != EINTR) return false;
    on_stall();
  }
  return true;
}

}  // namespace

Link::Link(std::span<const std::string_view> settings) : generation_(ForkLock().generation()) {
  std::error_code ignored;
  opening_.Put(Verb::kOpen, kProtocol, std::filesystem::current_path(ignored).native());
  for (const std::string_view setting : settings) opening_.Put(setting);
  Keep(Connect());
}

Frame Link::Ask(Frame& request) {
  Socket connection = TakeIdle();
  if (connection.get() < 0) connection = Connect();
  std::optional<Frame> reply = Exchange(connection, request);
  if (!reply) return AskOnce(request);
  Keep(std::move(connection));
  return Succeeded(std::move(reply));
}

void Link::Allow(const std::string& name) {
  if (const ForkLock lock; allowed_.contains(name)) return;
  Ask(Frame().Put(Verb::kAllow, name));
  const ForkLock lock;
  allowed_.insert(name);
}

// Only a new connection shows that the agent is alive before the request is sent.
Frame Link::AskOnce(Frame& request) { return Succeeded(Exchange(Connect(), request)); }

// A child must not use its parent's connections: each could read the other's signature.
Socket Link::TakeIdle() {
  const ForkLock lock;
  if (std::exchange(generation_, lock.generation()) != lock.generation()) idle_.clear();
  if (idle_.empty()) return {};
  Socket connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void Link::Keep(Socket connection) {
  const ForkLock lock;
  if (idle_.size() < kMostIdle) idle_.push_back(std::move(connection));
}

// A large batch or an upload may rightly take any time, so only a ping tells that the agent is not
// running.
std::optional<Frame> Link::Exchange(const Socket& connection, Frame& request) {
  Clock::time_point alive = Clock::now();
  const Frame::OnStall on_stall = [this, &alive] {
    if (Clock::now() < alive + patience_.load()) return;
    Ping();
    alive = Clock::now();
  };
  const int socket = connection.get();
  Frame reply;
  if (socket < 0 || !request.Send(socket, on_stall) || !reply.Receive(socket, on_stall))
    return std::nullopt;
  return reply;
}

Frame::OnStall Link::Deadline() const {
  return [end = Clock::now() + patience_.load()] {
    if (Clock::now() < end) return;
    throw Failure(SIGMILL_UNAVAILABLE,
                  "the library's agent does not answer; it may have been stopped");
  };
}

// If the agent has died, the call's own connection shows that.
void Link::Ping() {
  const Frame::OnStall deadline = Deadline();
  Socket ours;
  {
    const ForkLock lock;
    Socket theirs;
    std::tie(ours, theirs) = Socket::Pair(SOCK_STREAM);
    if (!HandOver(agent_, theirs, deadline)) return;
  }
  if (Frame().Put(Verb::kPing).Send(ours.get(), deadline)) Frame().Receive(ours.get(), deadline);
}

// An agent that is dying may still take a connection, so there is a second try.
Socket Link::Connect() {
  for (bool last = false;; last = true) {
    Socket ours;
    Frame allowing;  // for a new agent
    const Frame::OnStall deadline = Deadline();
    {
      const ForkLock lock;  // a child with the agent's end would hide the agent's death
      Socket theirs;
      std::tie(ours, theirs) = Socket::Pair(SOCK_STREAM);
      if (!HandOver(agent_, theirs, deadline)) {
        idle_.clear();
        agent_ = launcher_.Launch();
        if (!HandOver(agent_, theirs, deadline)) ours = {};
        allowing.Put(Verb::kAllow);
        for (const std::string& name : allowed_) allowing.Put(name);
      }
    }
    Frame opening = opening_;
    std::optional<Frame> reply = Exchange(ours, opening);
    if (!reply && !last) continue;
    const std::chrono::milliseconds timeout(Succeeded(std::move(reply)).Number());
    patience_ = std::max<std::chrono::milliseconds>(timeout / 2, std::chrono::seconds(1));
    if (!allowing.done()) Succeeded(Exchange(ours, allowing));
    return ours;
  }
}

}  // namespace sigmill::capi
