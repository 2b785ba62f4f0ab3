#include "server/net/listener.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <system_error>

#include "base/status.h"
#include "base/thread_name.h"
#include "server/net/sockets.h"

namespace sigmill::server {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(Address address, Options options) {
  SIGMILL_ASSIGN_OR_RETURN(std::vector<Descriptor> sockets, Listen(address, options.protocol));
  std::unique_ptr<Listener> listener(new Listener(std::move(address), std::move(options)));
  listener->sockets_ = std::move(sockets);
  listener->events_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  listener->wakeup_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  const auto watch = [&](const Descriptor& socket) { return listener->Watch(socket, EPOLLIN); };
  if (watch(listener->wakeup_) && std::ranges::all_of(listener->sockets_, watch)) return listener;
  return FileError("listen on", listener->address_.ToString());
}

void Listener::Start(Take take) { thread_ = std::thread(&Listener::Serve, this, std::move(take)); }

void Listener::Close() {
  if (thread_.joinable()) {
    eventfd_write(wakeup_.get(), 1);
    thread_.join();
  }
  if (address_.IsUnix() && !sockets_.empty()) unlink(address_.path.c_str());
  sockets_.clear();
}

void Listener::HangUp(const std::function<void()>& meanwhile) {
  const std::lock_guard lock(mutex_);
  for (const auto& [number, connection] : connections_) shutdown(number, SHUT_RDWR);
  meanwhile();
}

void Listener::NoteTaken(const std::string& peer, size_t bytes) {
  constexpr size_t kNotWorthTheLock = 256;
  constexpr size_t kHeaderBytes = 128;
  if (bytes <= kNotWorthTheLock) return;
  taken_.With(peer, [&](auto& by_name) { by_name[peer] += bytes + kHeaderBytes; });
}

void Listener::Survey() {
  const std::lock_guard lock(mutex_);
  std::map<std::string, uint64_t> taken;
  taken_.WithEach([&](auto& by_name) {
    for (const auto& [name, bytes] : std::exchange(by_name, {})) taken[PeerKey(name)] = bytes;
  });
  for (auto& [number, connection] : connections_)
    connection.traffic.Update(number, taken[connection.peer]);
}

// Of those with a large backlog, the ones that have stalled go first. Then come the youngest, so
// that some large requests do arrive whole.
void Listener::DropGreediest(size_t bytes, uint64_t tolerated) {
  constexpr uint64_t kLarge = 1 << 20;
  Survey();
  const std::lock_guard lock(mutex_);
  std::vector<Connection*> ranked;
  for (auto& [number, connection] : connections_) {
    if (connection.dropped || connection.traffic.backlog() <= Traffic::kNextToNothing) continue;
    ranked.push_back(&connection);
    // What the kernel still has is part of the backlog, and would soon be in the process too.
    if (int unread = 0; ioctl(number, FIONREAD, &unread) == 0) bytes += unread;
  }
  std::ranges::sort(ranked, std::greater(), [&](const Connection* each) {
    return std::tuple(std::min(each->traffic.backlog(), kLarge), each->traffic.quiet() > 1s,
                      each->since);
  });
  size_t freed = 0;
  for (Connection* const connection : ranked) {
    // Those with a small backlog are spared for as long as there are others.
    const uint64_t backlog = connection->traffic.backlog();
    const bool enough =
        freed >= bytes || backlog < std::min(ranked[0]->traffic.backlog(), kLarge) / 2;
    if (enough && backlog <= tolerated) continue;
    // This resets it, so that what the kernel has of it is not read first.
    const sockaddr nowhere = {AF_UNSPEC, {}};
    std::ignore = connect(connection->socket.get(), &nowhere, sizeof nowhere);
    shutdown(connection->socket.get(), SHUT_RDWR);
    connection->dropped = true;
    freed += std::max(backlog, kLarge);
    ++greedy_;
  }
}

bool Listener::refusing() const { return refused_at_.load() > steady_clock::now() - 2s; }

// A hang-up is always reported.
bool Listener::Watch(const Descriptor& socket, uint32_t events) {
  epoll_event wanted = {events, {.fd = socket.get()}};
  return epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket.get(), &wanted) == 0;
}

void Listener::Serve(const Take& take) {
  NameThisThread("listener");
  while (true) {
    // One at a time, since accepting may displace the connection that the next is about.
    epoll_event event = {};
    if (epoll_wait(events_.get(), &event, 1, -1) != 1) continue;
    const int socket = event.data.fd;
    if (socket == wakeup_.get()) return;
    const std::lock_guard lock(mutex_);
    connections_.contains(socket) ? Forget(socket) : Accept(socket, take);
    open_ = connections_.size();
  }
}

void Listener::Accept(int socket, const Take& take) {
  Descriptor connection(accept4(socket, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  Descriptor own(connection ? fcntl(connection.get(), F_DUPFD_CLOEXEC, 0) : -1);
  if (!own) {
    if (errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM) return;
    Refuse(std::generic_category().message(errno));
    Displace();
    return std::this_thread::sleep_for(10ms);
  }
  if (connections_.size() >= options_.most) Displace();
  if (connections_.size() >= options_.most || !Watch(own, 0)) {
    return Refuse(std::to_string(connections_.size()) + " are open and busy");
  }
  const int yes = 1;
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  const int number = own.get();
  const std::string peer = PeerKey(number);
  connections_.emplace(number, Connection{std::move(own), steady_clock::now(), peer});
  if (options_.minds_users() && !NoteUser(number, peer)) return Forget(number);
  take(std::move(connection), socket);
}

// Returns whether the connection may go on.
bool Listener::NoteUser(int connection, const std::string& peer) {
  const bool own = server::IsOwnUser(connection);
  if (!address_.IsUnix()) {
    own_peers_.Note(peer, connection, own);
  } else if (!own && steady_clock::now() > told_of_user_ + 10s) {
    told_of_user_ = steady_clock::now();
    options_.log(Severity::kWarning, "another user was refused on " + address_.ToString() +
                                         ", since no caller is configured");
  }
  return own || !address_.IsUnix();
}

// It asks each connection, so it closes several at once, and does not soon search again in vain.
void Listener::Displace() {
  if (steady_clock::now() < searched_ + 100ms) return;
  std::vector<std::pair<std::chrono::milliseconds, int>> quiet;
  for (auto& [number, connection] : connections_) {
    connection.traffic.Update(number);
    const std::chrono::milliseconds time = connection.traffic.quiet();
    if (time >= options_.least_quiet) quiet.emplace_back(time, number);
  }
  if (quiet.empty()) searched_ = steady_clock::now();
  std::ranges::sort(quiet, std::greater());
  quiet.resize(std::min(quiet.size(), options_.most / 16 + 1));
  for (const auto& [time, number] : quiet) {
    shutdown(number, SHUT_RDWR);
    Forget(number);
    ++displaced_;
  }
}

void Listener::Forget(int connection) {
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, connection, nullptr);
  own_peers_.Forget(connections_.at(connection).peer, connection);
  connections_.erase(connection);
}

void Listener::Refuse(const std::string& why) {
  if (!refusing()) {
    options_.log(Severity::kWarning, "refusing " + options_.protocol + " connections: " + why);
  }
  refused_at_ = steady_clock::now();
  ++refused_;
}

}  // namespace sigmill::server
