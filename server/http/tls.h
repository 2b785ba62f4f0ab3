// The TLS of an HTTP server, which is to be the gRPC port's.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "server/config/tls_files.h"
#include "server/core/state.h"

namespace sigmill::server {

using TlsContext = std::shared_ptr<boost::asio::ssl::context>;  // null for none

// Keeps a context in step with the certificates. It is for one thread.
class TlsContexts {
 public:
  // `tls` may be null. A client's certificate is asked for but not judged: the core does that at
  // each call.
  TlsContexts(const Latest<TlsMaterial>* tls, bool ask_clients)
      : tls_(tls), ask_clients_(ask_clients) {}

  // Nothing if OpenSSL refuses them.
  std::optional<TlsContext> Current();

 private:
  const Latest<TlsMaterial>* const tls_;
  const bool ask_clients_;
  std::shared_ptr<const TlsMaterial> made_of_;
  TlsContext context_;
};

// A connection, with or without TLS. It is shut down when it goes, as the Listener needs.
class HttpStream {
 public:
  HttpStream(boost::asio::io_context& loop, Descriptor connection, const TlsContext& context);
  HttpStream(const HttpStream&) = delete;
  ~HttpStream() { Shut(SHUT_RDWR); }

  void Shut(int how) { shutdown(socket.native_handle(), how); }

  template <class Then>
  void Handshake(Then then) {
    if (!tls_) return then(boost::system::error_code());
    tls_->async_handshake(boost::asio::ssl::stream_base::server, std::move(then));
  }

  template <class Use>
  void With(Use use) {
    tls_ ? use(*tls_) : use(socket);
  }

  // In PEM, and empty if the client has shown none.
  std::string PeerChain();

  boost::asio::ip::tcp::socket socket;

 private:
  std::optional<boost::asio::ssl::stream<boost::asio::ip::tcp::socket&>> tls_;
};

}  // namespace sigmill::server
