#pragma once

#include "keys/directory/summary.h"
#include "keys/formats/time.h"
#include "sigmill/v1/signer.pb.h"

namespace sigmill::server {

inline void DescribeKey(const keys::KeySummary& summary, v1::Key& key) {
  key.set_name(summary.name);
  key.set_key_version(summary.signing.value_or(0));
  key.set_why_none_signs(std::string(summary.signing.status().message()));
  for (const keys::KeySummary::Version& version : summary.versions) {
    v1::KeyVersion& described = *key.add_versions();
    described.set_key_version(version.number);
    described.set_state(version.state);
    if (version.algorithm) described.set_algorithm(std::string(Name(*version.algorithm)));
    described.set_kid(version.kid);
    described.set_destroyed(version.destroyed);
    described.set_encrypted(version.encrypted);
    if (version.created) described.set_created(keys::TimeText(*version.created));
  }
}

}  // namespace sigmill::server
