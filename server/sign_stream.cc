// Requests are cut into pieces whose replies fit a client's limit. A window of pieces is signed at
// once, and written in order. While the window is full nothing is read, so a client that does not
// take its replies is paused, not buffered.
#include "server/sign_stream.h"

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "base/status.h"
#include "server/validation.h"

namespace sigmill::server {
namespace {

constexpr size_t kWindowBytes = size_t{16} << 20;
constexpr size_t kPieceOverheadBytes = 1024;

class SignStream final : public SignStreamReactor, public std::enable_shared_from_this<SignStream> {
 public:
  explicit SignStream(const Backing& backing) : backing_(backing) {}

  void Start() {
    self_ = shared_from_this();
    Update([] {});
  }

  void OnReadDone(bool ok) override {
    Update([&] {
      reading_ = false;
      if (ok && !ending_) {
        if (const absl::Status status = Accept(); !status.ok()) End(status);
      } else {
        End(absl::OkStatus());
      }
    });
  }

  void OnWriteDone(bool ok) override {
    Update([&] {
      writing_ = false;
      window_bytes_ -= window_.front()->bytes;
      window_.pop_front();
      if (!ok) Abort(absl::CancelledError("the client has gone"));
    });
  }

  void OnDone() override { self_.reset(); }

 private:
  struct Piece {
    std::shared_ptr<const v1::SignStreamRequest> request;
    SignWork work;
    size_t bytes = kPieceOverheadBytes;
    v1::SignStreamResponse reply = {};
    std::optional<absl::Status> outcome = {};
  };

  // Makes a change, and then does all that has become possible.
  template <class Change>
  void Update(Change change) {
    const std::lock_guard lock(mutex_);
    change();
    if (finished_) return;
    while (uncut_ != nullptr && window_bytes_ < kWindowBytes) CutPiece();

    if (!writing_ && !window_.empty() && window_.front()->outcome) {
      absl::Status status = *window_.front()->outcome;
      if (status.ok()) status = SerializeReply(window_.front()->reply, outgoing_);
      if (status.ok()) {
        writing_ = true;
        StartWrite(&outgoing_);
      } else {
        Abort(status);
      }
    }
    if (ending_ && window_.empty()) {
      finished_ = true;
      Finish(ToGrpc(*ending_));
    } else if (!ending_ && !reading_ && uncut_ == nullptr && window_bytes_ < kWindowBytes) {
      reading_ = true;
      StartRead(&incoming_);
    }
  }

  absl::Status Accept() {
    const auto request = std::make_shared<v1::SignStreamRequest>();
    SIGMILL_RETURN_IF_ERROR(ParseRequest(incoming_, *request));
    incoming_.Clear();
    SIGMILL_ASSIGN_OR_RETURN(key_, FindKey(backing_, *request));
    uncut_ = request;
    next_item_ = 0;
    return absl::OkStatus();
  }

  void CutPiece() {
    const Items& items = uncut_->items();
    const Algorithm algorithm = key_->pair->algorithm();
    const int count = ItemsThatFit(items, next_item_, algorithm);
    const auto piece = std::make_shared<Piece>(Piece{uncut_, {*key_, uncut_->deterministic()}});
    piece->reply.set_key_version(key_->version);
    piece->work.AddAll(items.begin() + next_item_, count, *piece->reply.mutable_results());
    for (const int end = next_item_ + count; next_item_ < end; ++next_item_) {
      piece->bytes += items[next_item_].ByteSizeLong() + ResultBytes(items[next_item_], algorithm);
    }
    if (next_item_ == items.size()) uncut_ = nullptr;

    if (piece->work.empty()) {
      piece->outcome = absl::OkStatus();  // the engine would answer at once, under our lock
    } else {
      const auto done = [self = shared_from_this(), piece](const absl::Status& outcome) {
        self->Update([&] { piece->outcome = outcome; });
      };
      if (const absl::Status status = piece->work.Submit(backing_, done); !status.ok()) {
        return End(status);
      }
    }
    window_bytes_ += piece->bytes;
    window_.push_back(piece);
  }

  // Takes no more work, and ends the call once the window has been written.
  void End(const absl::Status& status) {
    if (!ending_) ending_ = status;
    uncut_ = nullptr;
  }

  // Ends the call now. Pieces that the engine is working on live until it is done with them.
  void Abort(const absl::Status& status) {
    ending_ = status;
    uncut_ = nullptr;
    window_.clear();
  }

  const Backing& backing_;
  std::shared_ptr<SignStream> self_;  // until gRPC is done with the call

  std::mutex mutex_;
  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;
  std::shared_ptr<const v1::SignStreamRequest> uncut_;
  const keys::KeyVersion* key_ = nullptr;  // of uncut_
  int next_item_ = 0;                      // of uncut_
  std::deque<std::shared_ptr<Piece>> window_;
  size_t window_bytes_ = 0;
  bool reading_ = false;
  bool writing_ = false;
  std::optional<absl::Status> ending_;
  bool finished_ = false;
};

}  // namespace

SignStreamReactor* NewSignStream(const Backing& backing) {
  const auto stream = std::make_shared<SignStream>(backing);
  stream->Start();
  return stream.get();
}

}  // namespace sigmill::server
