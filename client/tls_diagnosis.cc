#include "client/tls_diagnosis.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "absl/cleanup/cleanup.h"
#include "absl/time/time.h"
#include "base/descriptor.h"
#include "client/channel.h"
#include "keys/formats/certificates.h"

namespace sigmill::client {
namespace {

Descriptor Dial(const Address& address, std::chrono::milliseconds limit) {
  const timeval timeout = absl::ToTimeval(std::min(absl::FromChrono(limit), absl::Seconds(2)));
  const absl::StatusOr<Address::Resolved> found = address.Resolve();
  for (const addrinfo* next = found.ok() ? found->get() : nullptr; next != nullptr;
       next = next->ai_next) {
    Descriptor connection(socket(next->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    for (const int way : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      setsockopt(connection.get(), SOL_SOCKET, way, &timeout, sizeof timeout);
    }
    if (connect(connection.get(), next->ai_addr, next->ai_addrlen) == 0) return connection;
  }
  return Descriptor();
}

Owned<SSL, SSL_free> NewSession(const Options& options, const std::string& host) {
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  const keys::Chain authorities = keys::ParseChain(AsBytes(options.ca));
  if (authorities == nullptr) SSL_CTX_set_default_verify_paths(context.get());
  for (int i = 0; i < sk_X509_num(authorities.get()); ++i) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), sk_X509_value(authorities.get(), i));
  }
  if (const keys::Chain own = keys::ParseChain(AsBytes(options.certificate))) {
    const Owned<EVP_PKEY, EVP_PKEY_free> key(PEM_read_bio_PrivateKey(
        ReadFrom(AsBytes(options.private_key)).get(), nullptr, nullptr, nullptr));
    SSL_CTX_use_cert_and_key(context.get(), sk_X509_value(own.get(), 0), key.get(), own.get(), 1);
  }
  Owned<SSL, SSL_free> session(SSL_new(context.get()));
  constexpr uint8_t kHttp2[] = {2, 'h', '2'};
  SSL_set_alpn_protos(session.get(), kHttp2, sizeof kHttp2);
  SSL_set1_host(session.get(), host.c_str());
  SSL_set_tlsext_host_name(session.get(), host.c_str());
  SSL_set_bio(session.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(session.get());
  return session;
}

enum class Ending : uint8_t { kServed, kClosed, kSilence };

// Goes as far as the server's first byte of HTTP/2. OpenSSL's own sockets would raise SIGPIPE.
Ending Converse(SSL* session, const Descriptor& connection) {
  std::array<char, 16384> bytes{};
  while (true) {
    const int got = SSL_read(session, bytes.data(), 1);
    if (got > 0) return Ending::kServed;
    if (SSL_get_error(session, got) != SSL_ERROR_WANT_READ) return Ending::kClosed;
    for (int size = 0; (size = BIO_read(SSL_get_wbio(session), bytes.data(), bytes.size())) > 0;) {
      send(connection.get(), bytes.data(), size, MSG_NOSIGNAL);
    }
    const ssize_t size = connection.Read(bytes.data(), bytes.size());
    if (size <= 0) return size < 0 && errno == EAGAIN ? Ending::kSilence : Ending::kClosed;
    BIO_write(SSL_get_rbio(session), bytes.data(), static_cast<int>(size));
  }
}

}  // namespace

std::optional<std::string> DiagnoseTls(const Options& options) {
  const absl::Cleanup clearer = [] { ERR_clear_error(); };
  const absl::StatusOr<std::vector<Address>> addresses = AddressesOf(options);
  if (!addresses.ok() || addresses->front().IsUnix()) return std::nullopt;
  const Descriptor connection = Dial(addresses->front(), options.timeout);
  if (!connection) return std::nullopt;
  std::string host = options.server_name.empty() ? addresses->front().host : options.server_name;
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const auto session = NewSession(options, host);
  const Ending ending = Converse(session.get(), connection);

  if (SSL_get0_peer_certificate(session.get()) == nullptr) {
    if (!options.uses_tls() || ending == Ending::kSilence) return std::nullopt;
    return "it does not speak TLS; leave out the --tls flags, or check the port";
  }
  if (!options.uses_tls()) return "it speaks TLS; give --tls, or --tls-ca with its authority";
  const auto verdict = SSL_get_verify_result(session.get());
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
    return "its certificate is not for " + host + "; give the name that it has with --tls-name";
  }
  if (verdict != X509_V_OK) {
    return std::string("its certificate is not trusted (") +
           X509_verify_cert_error_string(verdict) + "); check --tls-ca";
  }
  if (ending != Ending::kClosed || options.certificate.empty()) return std::nullopt;
  return "it refuses the client's certificate, which must come from its tls.client_ca";
}

}  // namespace sigmill::client
