// The items of sigmill.v1, and their results.
#pragma once

#include <grpcpp/support/slice.h>

#include "server/core/work.h"
#include "sigmill/v1/signer.pb.h"

namespace sigmill::server {

using Items = google::protobuf::RepeatedPtrField<v1::Item>;

// The result points into `item`.
absl::StatusOr<Message> ToMessage(const v1::Item& item);

// The id as it goes back: an id that is far too long is left out, so it cannot burst the reply.
const std::string& EchoedId(const v1::Item& item);

void SetError(const absl::Status& status, v1::Error& error);

// The most that these items can add to a reply.
size_t ReplyBytes(Items::const_iterator first, int count, Algorithm algorithm);

// How many items, from `first` on, have results that fit in one reply.
int ItemsThatFit(const Items& items, int first, Algorithm algorithm);

// Once the call has run: its signatures as a field of a reply, without a copy.
std::vector<grpc::Slice> EncodeSignatures(int field, const Signing& signing);

// The results of a batch, in the wire format. The signatures are copied in, since a slice for each
// costs gRPC and the kernel more than that.
class EncodedResults {
 public:
  // Adds the items, and encodes all but their signatures.
  EncodedResults(Signing& signing, Items::const_iterator first, int count);

  // Once the call has run.
  std::vector<grpc::Slice> operator()() const;

 private:
  Signing* signing_;
  std::string rest_;
  std::vector<size_t> gaps_;  // where in that each signature belongs
};

}  // namespace sigmill::server
