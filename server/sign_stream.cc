// Requests are cut into pieces whose replies fit a client's limit. A window of pieces is signed at
// once, and written in order. While the window is full nothing is read, so a client that does not
// take its replies is paused, not buffered. Each piece is authorised anew.
#include "server/sign_stream.h"

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "base/retry.h"
#include "base/status.h"
#include "host/engine.h"
#include "proto/limits.h"
#include "server/open_streams.h"
#include "server/transport.h"
#include "server/work.h"

namespace sigmill::server {
namespace {

constexpr size_t kPieceOverheadBytes = 1024;

// A stopping server gives a stream this long for its next request, which may be on its way.
constexpr std::chrono::milliseconds kIdleTime{500};

absl::Status Cancelled() {
  return absl::CancelledError("the client has gone, or has sent over 16 MiB at once");
}

class SignStream final : public SignStreamReactor,
                         public OpenStreams::Stream,
                         public std::enable_shared_from_this<SignStream> {
 public:
  SignStream(const Backing& backing, grpc::CallbackServerContext& context)
      : backing_(backing),
        context_(context),
        origin_(OriginOf(context)),
        window_limit_(limits::kReplyBytes +
                      backing.engine.saturating_items() * MlDsa87::kSignatureBytes) {}

  void Start() {
    self_ = shared_from_this();
    Update([&] {
      const auto state = backing_.reloader.state();
      const absl::StatusOr<const Caller*> caller = Identify(*origin_, *state);
      const absl::Status status =
          caller.ok() ? backing_.streams.Add((*caller)->name, self_) : caller.status();
      if (!status.ok()) End(status);
    });
  }

  void Review(Phase phase) override {
    Update([&] {
      const bool idle =
          window_.empty() && uncut_ == nullptr && Clock::now() > active_at_ + kIdleTime;
      const absl::Status known = Identify(*origin_, *backing_.reloader.state()).status();
      if (!known.ok()) {
        End(known);
      } else if (phase == Phase::kEndAllStreams || (phase == Phase::kEndIdleStreams && idle)) {
        StopReading(absl::UnavailableError("the server is stopping; send again what has no reply"));
      }
    });
  }

  void OnReadDone(bool ok) override {
    Update([&] {
      reading_ = false;
      if (!ok && context_.IsCancelled()) return Abort(Cancelled());
      if (!ok || ending_) return StopReading(absl::OkStatus());
      uncut_ = std::make_shared<v1::SignStreamRequest>();
      next_item_ = 0;
      uncut_bytes_ = incoming_.Length();
      if (const absl::Status status = ParseRequest(incoming_, *uncut_); !status.ok()) End(status);
      incoming_.Clear();
    });
  }

  void OnWriteDone(bool ok) override {
    Update([&] {
      writing_ = false;
      window_bytes_ -= std::exchange(outgoing_bytes_, 0);
      outgoing_.Clear();
      active_at_ = Clock::now();
      if (!ok) Abort(Cancelled());
    });
  }

  void OnCancel() override {
    Update([&] { Abort(Cancelled()); });
  }

  void OnDone() override {
    backing_.streams.Remove(this);
    self_.reset();
  }

 private:
  struct Piece {
    Piece(const Backing& backing, std::shared_ptr<const Origin> origin)
        : call(backing, Method::kSignStream, std::move(origin)) {}

    Call call;
    std::shared_ptr<const v1::SignStreamRequest> request;
    v1::SignStreamResponse reply;
    std::optional<SignWork> work;
    size_t bytes = kPieceOverheadBytes;
    std::optional<absl::Status> outcome;
  };

  // Makes a change, and then does all that has become possible.
  template <class Change>
  void Update(Change change) {
    const std::lock_guard lock(mutex_);
    if (finished_) return;
    change();
    while (true) {
      if (uncut_ != nullptr && HasRoom()) {
        CutPiece();
      } else if (!writing_ && !window_.empty() && window_.front()->outcome) {
        WritePiece();
      } else {
        break;
      }
    }
    if (ending_ && window_.empty() && uncut_ == nullptr && !writing_) {
      Close();
    } else if (!ending_ && !reading_ && uncut_ == nullptr && HasRoom()) {
      reading_ = true;
      StartRead(&incoming_);
    }
  }

  [[nodiscard]] bool HasRoom() const { return window_bytes_ < window_limit_; }

  // A piece that is refused takes its place in the window, and ends the call when its turn comes.
  void CutPiece() {
    const auto piece = std::make_shared<Piece>(backing_, origin_);
    if (const absl::Status status = Fill(piece); !status.ok()) {
      piece->outcome = status;
      End(status);
    }
    window_bytes_ += piece->bytes;
    window_.push_back(piece);
  }

  absl::Status Fill(const std::shared_ptr<Piece>& piece) {
    const Items& items = uncut_->items();
    Call& call = piece->call;
    call.NoteCount(items.size() - next_item_);
    SIGMILL_RETURN_IF_ERROR(call.Authenticate());
    SIGMILL_ASSIGN_OR_RETURN(
        const keys::KeyVersion* key,
        call.UseKeyToSign(uncut_->key(), uncut_->key_version(), uncut_->deterministic()));
    uncut_->set_key_version(key->version);  // all of a request is signed with one version

    const Algorithm algorithm = key->pair->algorithm();
    const int count = ItemsThatFit(items, next_item_, algorithm);
    call.NoteCount(count);
    piece->request = uncut_;
    piece->reply.set_key_version(key->version);
    piece->work.emplace(call, *key, uncut_->deterministic());
    piece->work->AddAll(items.begin() + next_item_, count);
    for (const int end = next_item_ + count; next_item_ < end; ++next_item_) {
      piece->bytes += ResultBytes(items[next_item_], algorithm);
    }
    if (next_item_ == items.size()) {  // the request stays in memory until its last piece goes
      piece->bytes += uncut_bytes_;
      uncut_ = nullptr;
    }

    std::optional<Request> request = piece->work->ForEngine();
    if (!request) return piece->outcome.emplace();
    return call.Submit(*std::move(request),
                       {.cancelled = [this] { return aborted_.load(); },
                        .bytes = piece->bytes,
                        .bulk = !window_.empty()},
                       [self = shared_from_this(), piece](const absl::Status& outcome) {
                         self->Update([&] { piece->outcome = outcome; });
                       });
  }

  void WritePiece() {
    const std::shared_ptr<Piece> piece = std::move(window_.front());
    window_.pop_front();
    absl::Status status = *piece->outcome;
    if (status.ok()) status = SerializeReply(piece->reply, piece->work->encoded, outgoing_);
    status = piece->call.Conclude(status);
    logged_ = status;
    if (!status.ok()) return Abort(status);
    writing_ = true;
    outgoing_bytes_ = piece->bytes;
    StartWrite(&outgoing_);
  }

  // The call ends once all that has been read is answered.
  void StopReading(const absl::Status& status) {
    if (!ending_) ending_ = status;
  }

  // The call ends once the window has been written.
  void End(const absl::Status& status) {
    StopReading(status);
    ending_->Update(status);
    uncut_ = nullptr;
  }

  // The call ends now. Pieces that the engine has live until it is done with them.
  void Abort(const absl::Status& status) {
    if (!aborted_.exchange(true)) ending_ = status;
    uncut_ = nullptr;
    window_.clear();
  }

  // An ending that no piece has told of is a call of its own.
  void Close() {
    finished_ = true;
    if (logged_ != ending_) {
      Call call(backing_, Method::kSignStream, origin_);
      call.Authenticate().IgnoreError();  // for the caller's name
      call.Conclude(*ending_).IgnoreError();
    }
    Finish(ToGrpc(*ending_, context_));
  }

  const Backing& backing_;
  grpc::CallbackServerContext& context_;  // until the call is finished
  const std::shared_ptr<const Origin> origin_;
  const size_t window_limit_;
  std::shared_ptr<SignStream> self_;  // until gRPC is done with the call
  std::atomic<bool> aborted_ = false;

  std::mutex mutex_;
  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;
  size_t outgoing_bytes_ = 0;
  std::shared_ptr<v1::SignStreamRequest> uncut_;
  size_t uncut_bytes_ = 0;
  int next_item_ = 0;  // of uncut_
  std::deque<std::shared_ptr<Piece>> window_;
  size_t window_bytes_ = 0;  // with the piece that is being written
  Clock::time_point active_at_ = Clock::now();
  bool reading_ = false;
  bool writing_ = false;
  std::optional<absl::Status> ending_;
  std::optional<absl::Status> logged_;  // the outcome of the last piece
  bool finished_ = false;
};

}  // namespace

SignStreamReactor* NewSignStream(const Backing& backing, grpc::CallbackServerContext& context) {
  const auto stream = std::make_shared<SignStream>(backing, context);
  stream->Start();
  return stream.get();
}

}  // namespace sigmill::server
