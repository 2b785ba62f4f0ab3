// The authorities that vouch for callers' certificates.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/sharded.h"
#include "keys/formats/certificates.h"

namespace sigmill::server {

class Authorities {
 public:
  // `previous`, which may be null, is what these replace.
  Authorities(const keys::Chain& bundle, const Authorities* previous);

  [[nodiscard]] absl::Time expiry() const { return expiry_; }  // of the last to expire

  [[nodiscard]] const std::vector<std::string>& fingerprints() const { return fingerprints_; }

  // The URI and DNS names of a client's chain, if it is good now. The handshake has checked it too,
  // but a connection can outlast both the certificate and the authority.
  [[nodiscard]] absl::StatusOr<std::vector<std::string>> NamesOf(const std::string& chain,
                                                                 absl::Time now) const;

 private:
  struct Client {
    std::vector<std::string> names;
    absl::Time expiry;
    std::vector<std::string> intermediates;  // in PEM
  };

  [[nodiscard]] absl::StatusOr<Client> Verify(const std::string& chain) const;

  const Owned<X509_STORE, X509_STORE_free> store_{X509_STORE_new()};
  absl::Time expiry_ = absl::InfinitePast();
  std::vector<std::string> fingerprints_;  // the SHA-256 of each, in hex

  // By chain. Each thread has its own, since all may be serving one client's certificate.
  mutable Sharded<std::unordered_map<std::string, Client>> verified_;

  // Of the chains that have verified. A resumed session brings only its leaf.
  mutable std::mutex mutex_;
  mutable std::string intermediates_;
};

}  // namespace sigmill::server
