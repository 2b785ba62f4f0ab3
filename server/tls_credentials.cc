// gRPC's own file watcher would take a key that does not match its certificate, and then fail every
// handshake. Its C API lets the reloader check them first.
#include "server/tls_credentials.h"

#include <grpc/grpc_security.h>

#include <mutex>

namespace sigmill::server {
namespace {

class TlsCredentials final : public grpc::ServerCredentials {
 public:
  explicit TlsCredentials(const Reloader& reloader) : reloader_(reloader) {}

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    // A client may come without a certificate, since it may have a token instead.
    const auto clients = reloader_.state()->tls->client_ca() != nullptr
                             ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                             : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE;
    const Owned<grpc_server_credentials, grpc_server_credentials_release> credentials(
        grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(clients, Fetch, this)));
    return grpc_server_add_http2_port(server, address.c_str(), credentials.get());
  }

  static grpc_ssl_certificate_config_reload_status Fetch(
      void* self, grpc_ssl_server_certificate_config** config) {
    auto& credentials = *static_cast<TlsCredentials*>(self);
    const std::lock_guard lock(credentials.mutex_);
    const std::shared_ptr<const Tls> tls = credentials.reloader_.state()->tls;
    if (std::exchange(credentials.given_, tls) == tls) {
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    }
    const grpc_ssl_pem_key_cert_pair pair = {tls->private_key(), tls->certificate()};
    *config = grpc_ssl_server_certificate_config_create(tls->client_ca(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const Reloader& reloader_;
  std::mutex mutex_;
  std::shared_ptr<const Tls> given_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> NewTlsCredentials(const Reloader& reloader) {
  return std::make_shared<TlsCredentials>(reloader);
}

}  // namespace sigmill::server
