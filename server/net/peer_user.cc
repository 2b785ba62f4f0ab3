#include "server/net/peer_user.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>
#include <optional>

#include "base/descriptor.h"
#include "server/net/traffic.h"

namespace sigmill::server {
namespace {

union SocketName {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

void Split(const SocketName& name, __be32 (&host)[4], __be16& port) {
  const bool v4 = name.any.sa_family == AF_INET;
  v4 ? std::memcpy(host, &name.v4.sin_addr, sizeof(in_addr))
     : std::memcpy(host, &name.v6.sin6_addr, sizeof(in6_addr));
  port = v4 ? name.v4.sin_port : name.v6.sin6_port;
}

// The owner of the socket that leads from `peer` to `own`, as sock_diag(7) tells it.
std::optional<uid_t> OwnerOfTcpSocket(const SocketName& peer, const SocketName& own) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
               {static_cast<uint8_t>(peer.any.sa_family), IPPROTO_TCP, 0, 0, ~0U, {}}};
  inet_diag_sockid& id = request.body.id;
  Split(peer, id.idiag_src, id.idiag_sport);
  Split(own, id.idiag_dst, id.idiag_dport);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply = {};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &request, sizeof request, 0) != sizeof request ||
      recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  // A socket that has been closed reads as root's, but has no inode. And in place of one that has
  // gone, the kernel gives any that listens on its port.
  if (reply.body.idiag_inode == 0 || reply.body.id.idiag_dport != id.idiag_dport) {
    return std::nullopt;
  }
  return reply.body.idiag_uid;
}

std::optional<uid_t> PeerUser(int connection) {
  SocketName own = {};
  SocketName peer = {};
  socklen_t size = sizeof own;
  if (getsockname(connection, &own.any, &size) != 0) return std::nullopt;
  if (own.any.sa_family != AF_UNIX) {
    return getpeername(connection, &peer.any, &size) == 0 ? OwnerOfTcpSocket(peer, own)
                                                          : std::nullopt;
  }
  ucred credentials = {};
  size = sizeof credentials;
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0)
    return std::nullopt;
  return credentials.uid;
}

}  // namespace

bool IsOwnUser(int connection) {
  const std::optional<uid_t> user = PeerUser(connection);
  return user == 0U || user == geteuid();
}

void OwnPeers::Note(const std::string& peer, int connection, bool own) {
  used_ = true;
  connections_.With(peer,
                    [&](auto& all) { own ? void(all[peer] = connection) : void(all.erase(peer)); });
}

void OwnPeers::Forget(const std::string& peer, int connection) {
  connections_.With(peer, [&](auto& all) {
    const auto found = all.find(peer);
    if (found != all.end() && found->second == connection) all.erase(found);
  });
}

bool OwnPeers::Has(const std::string& name) const {
  if (!used_) return false;
  const std::string peer = PeerKey(name);
  return connections_.With(peer, [&](const auto& all) { return all.contains(peer); });
}

}  // namespace sigmill::server
