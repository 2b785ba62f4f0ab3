#include "server/http/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "keys/formats/der.h"
#include "keys/formats/pem.h"

namespace sigmill::server {

namespace {

bool Configure(SSL_CTX* context, const TlsMaterial& tls, bool ask_clients) {
  const auto text = [](const SecretBytes& pem) { return Bytes(pem).first(pem.size() - 1); };
  const keys::Chain chain = keys::ParseChain(text(tls.certificate));
  const Owned<X509, X509_free> leaf(sk_X509_shift(chain.get()));
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(ReadFrom(text(tls.private_key)).get(), nullptr, nullptr, nullptr));
  const Bytes name = AsBytes("sigmill");
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);  // tickets take none of our memory
  if (ask_clients && tls.authorities != nullptr) {
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(
        context, [](X509_STORE_CTX* /*chain*/, void* /*argument*/) { return 1; }, nullptr);
  }
  const bool good = SSL_CTX_use_cert_and_key(context, leaf.get(), key.get(), chain.get(), 1) == 1 &&
                    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1 &&
                    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20") == 1 &&
                    SSL_CTX_set_session_id_context(context, name.data(), name.size()) == 1;
  ERR_clear_error();
  return good;
}

}  // namespace

std::optional<TlsContext> TlsContexts::Current() {
  const std::shared_ptr<const TlsMaterial> now = tls_ != nullptr ? tls_->get() : nullptr;
  if (now == made_of_) return context_;
  auto fresh = std::make_shared<boost::asio::ssl::context>(boost::asio::ssl::context::tls_server);
  if (!Configure(fresh->native_handle(), *now, ask_clients_)) return std::nullopt;
  made_of_ = now;
  return context_ = std::move(fresh);
}

// If the loop cannot take it, each operation fails.
HttpStream::HttpStream(boost::asio::io_context& loop, Descriptor connection,
                       const TlsContext& context)
    : socket(loop) {
  boost::system::error_code failure;
  socket.assign(boost::asio::ip::tcp::v6(), connection.get(), failure);
  std::ignore = failure ? shutdown(connection.get(), SHUT_RDWR) : connection.release();
  if (context != nullptr) tls_.emplace(socket, *context);
}

std::string HttpStream::PeerChain() {
  if (!tls_) return "";
  const SSL* const session = tls_->native_handle();
  std::string pem;
  const auto add = [&](const X509* certificate) {
    pem += AsText(keys::Pem("CERTIFICATE", keys::EncodeAll(certificate, i2d_X509)));
  };
  if (const X509* const leaf = SSL_get0_peer_certificate(session)) add(leaf);
  const STACK_OF(X509)* const rest = SSL_get_peer_cert_chain(session);
  for (int i = 0; !pem.empty() && i < sk_X509_num(rest); ++i) add(sk_X509_value(rest, i));
  return pem;
}

}  // namespace sigmill::server
