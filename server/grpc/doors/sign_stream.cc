// Requests are cut into pieces whose replies fit a client's limit, and each piece is a call of its
// own. A window of pieces is signed at once, and written in order. Nothing is read while the window
// is full, the engine's queue has no room for its last piece, or memory is short. So a client that
// is too fast, or does not take its replies, is paused and not buffered.
#include "server/grpc/doors/sign_stream.h"

#include <deque>
#include <memory>
#include <optional>

#include "base/limits.h"
#include "base/retry.h"
#include "base/status.h"
#include "server/grpc/doors/streamed_request.h"
#include "server/grpc/rpc.h"
#include "server/grpc/wire.h"

namespace sigmill::server {
namespace {

constexpr size_t kPieceOverheadBytes = 1024;

// When memory is short, a stream whose window is empty may still sign this many. Or else streams
// that all hold a request would wait for each other.
constexpr int kLeastPieceItems = 12;

// With this much signed and not yet sent, the connection is the limit, and more would only take
// memory.
constexpr size_t kMostUnsentBytes = 4 * limits::kReplyBytes;

// A stopping server gives a stream this long for its next request, which may be on its way.
constexpr std::chrono::milliseconds kIdleTime{500};

absl::Status ClientGone() {
  return absl::CancelledError("the client has gone, or has sent over 16 MiB at once");
}

template <class RequestType>
class SignStream final : public Rpc, public OpenStreams::Stream {
 public:
  SignStream(ServingThread& thread, Core& core, const RequestStream& request)
      : Rpc(thread), core_(core), request_(request) {}

 private:
  struct Piece {
    Piece(Core& core, Executor& executor, std::shared_ptr<const Origin> origin)
        : call(core, executor, RequestType::kMethod, std::move(origin)) {}

    std::shared_ptr<const RequestType> request;
    typename RequestType::Reply reply;
    Encoder results;
    size_t bytes = kPieceOverheadBytes;
    std::optional<absl::Status> outcome;
    Call call;
  };

  // `change`, followed by all that it has made possible.
  template <class Change>
  auto Step(Change change) {
    return [this, change](const auto&... arguments) {
      if (closing_) return;
      change(arguments...);
      Advance();
    };
  }

  void Request(void* tag) override {
    request_(&context_, &stream_, thread_.queue(), thread_.queue(), tag);
  }

  void OnArrival() override {
    origin_ = OriginOf(context_, thread_.listener());
    active_at_ = Clock::now();
    absl::Status admitted = core_.streams().Admit(origin_, {shared_from_this(), this});
    memory_.emplace(core_.NewLease(*origin_));
    if (admitted.ok()) admitted = memory_->Reserve(Held());
    if (!admitted.ok()) EndAfterWindow(admitted);
    Advance();
  }

  void OnRevoked(const absl::Status& why) override {
    thread_.Post(Owning(Step([this, why] { EndAfterWindow(why); })));
  }

  void OnStopping(Phase phase) override {
    thread_.Post(Owning(Step([this, phase] {
      const bool idle = window_.empty() && !HasRequest() && Clock::now() > active_at_ + kIdleTime;
      if (phase != Phase::kEndAllStreams && !idle) return;
      StopReading(absl::UnavailableError("the server is stopping; send again what has no reply"));
    })));
  }

  void OnEnd() override {
    core_.streams().Remove(this);
    if (retry_.pending()) alarm_.Cancel();
    if (!cancelled()) return;
    if (!closing_) {
      Abort(ClientGone());
      Advance();
    } else if (ending_->ok()) {
      // A read fails alike at the orderly end and at a cancellation, which is known only now.
      LogEnding(ClientGone(), [](const absl::Status& /*status*/) {});
    }
  }

  void Advance() {
    if (paused_ != nullptr) Run(std::exchange(paused_, nullptr));
    if (unparsed_) Parse();
    while (remaining_ != nullptr && HasRoom() && StartPiece()) {
    }
    if (!writing_ && !window_.empty() && window_.front()->outcome) Release();
    if (ending_ && window_.empty() && !HasRequest() && !writing_) {
      SendStatus();
    } else if (!ending_ && !read_.pending() && !HasRequest() && HasRoom() && MayRead()) {
      stream_.Read(&incoming_, Await(read_, Step([this](bool ok) { OnRead(ok); })));
    }
    if (!aborted_) memory_->Set(Held());
  }

  [[nodiscard]] bool HasRequest() const { return unparsed_ || remaining_ != nullptr; }

  [[nodiscard]] size_t Held() const {
    return Memory::kCallBytes + window_bytes_ + (remaining_ != nullptr ? remaining_bytes_ : 0);
  }

  // The next request is likely to be like the last.
  bool MayRead() { return window_bytes_ == 0 || memory_->Reserve(Held() + remaining_bytes_).ok(); }

  [[nodiscard]] bool HasRoom() const {
    const size_t limit =
        limits::kReplyBytes + core_.engine().saturating_items() * MlDsa87::kSignatureBytes;
    return paused_ == nullptr && unsent_bytes_ < kMostUnsentBytes &&
           window_bytes_ < std::min(limit, core_.memory().total() / 3);
  }

  void OnRead(bool ok) {
    if (!ok || ending_) return StopReading(absl::OkStatus());
    unparsed_ = true;
    remaining_bytes_ = 0;
  }

  // It first asks for what the last try lacked, so that waiting costs no parsing.
  void Parse() {
    const auto hold = [&](size_t bytes) {
      absl::Status held = memory_->Reserve(Held() + (remaining_bytes_ = bytes));
      // What is too large beside the window may fit once that has emptied.
      return held.ok() || window_bytes_ == 0 ? held : WithHint(held, kRetryAfterMs, 100);
    };
    const auto request = std::make_shared<RequestType>();
    absl::Status parsed = hold(remaining_bytes_);
    if (parsed.ok()) parsed = ParseRequest(incoming_, request->message, hold);
    if (parsed.ok()) parsed = request->Check();
    if (const auto wait = Hint(parsed, kRetryAfterMs))
      return RetryAfter(std::chrono::milliseconds(*wait));
    DropRequest();
    remaining_ = request;
    if (!parsed.ok()) EndAfterWindow(parsed);
  }

  // A piece that is refused takes its place in the window, and ends the call when its turn comes.
  // Returns false if it must wait for the window to move.
  bool StartPiece() {
    int most = remaining_->Fitting(Algorithm::kMlDsa44);
    const size_t bytes = remaining_->ReplyBytes(most, Algorithm::kMlDsa87);
    if (!memory_->Reserve(Held() + std::min(bytes, limits::kReplyBytes)).ok()) {
      if (window_bytes_ != 0) return false;
      most = std::min(most, kLeastPieceItems);
    }
    const auto piece = window_.emplace_back(std::make_shared<Piece>(core_, thread_, origin_));
    const absl::Status admitted = Admit(*piece, most);
    window_bytes_ += piece->bytes;
    admitted.ok() ? Run(piece) : Settle(*piece, admitted);
    return true;
  }

  absl::Status Admit(Piece& piece, int most) {
    auto& message = remaining_->message;
    SIGMILL_RETURN_IF_ERROR(piece.call.Identify());
    SIGMILL_ASSIGN_OR_RETURN(Signing* const signing,
                             piece.call.AdmitSigning({message.key(), message.key_version()},
                                                     message.deterministic(), remaining_->left()));
    message.set_key_version(signing->key().version);  // all of a request is signed with one version

    const int count = std::min(most, remaining_->Fitting(signing->algorithm()));
    const size_t reply_bytes = remaining_->ReplyBytes(count, signing->algorithm());
    SIGMILL_ASSIGN_OR_RETURN(piece.results, remaining_->Take(count, *signing));
    piece.request = remaining_;
    piece.reply.set_key_version(signing->key().version);
    piece.bytes += reply_bytes;
    if (remaining_->left() == 0) {  // the request stays in memory until its last piece goes
      piece.bytes += remaining_bytes_;
      remaining_ = nullptr;
    }
    return absl::OkStatus();
  }

  // A piece that finds the queue full tries again at each step, and when the queue has said.
  void Run(const std::shared_ptr<Piece>& piece) {
    const auto wait = piece->call.RunUnlessFull(
        {.cancelled = [this] { return aborted_.load(); },
         .bytes = piece->bytes,
         .bulk = window_.size() > 1},
        Owning(Step([this, piece](const absl::Status& outcome) { Settle(*piece, outcome); })));
    if (!wait) return;
    paused_ = piece;
    RetryAfter(*wait);
  }

  void RetryAfter(std::chrono::milliseconds wait) {
    if (retry_.pending()) return;
    alarm_.Set(thread_.queue(), std::chrono::system_clock::now() + wait,
               Await(retry_, Step([](bool /*ok*/) {})));
  }

  void Settle(Piece& piece, const absl::Status& outcome) {
    piece.outcome = outcome;
    unsent_bytes_ += piece.bytes;
    if (!outcome.ok()) EndAfterWindow(outcome);
  }

  void Release() {
    const std::shared_ptr<Piece> piece = std::move(window_.front());
    window_.pop_front();
    writing_ = true;
    absl::Status outcome = *piece->outcome;
    if (outcome.ok()) outcome = SerializeReply(piece->reply, piece->results(), outgoing_);
    piece->call.Release(
        outcome,
        Owning(Step([this, piece](const absl::Status& status) { Write(*piece, status); })));
  }

  void Write(const Piece& piece, const absl::Status& status) {
    logged_ = status;
    if (!status.ok()) {
      writing_ = false;
      return Abort(status);
    }
    sending_.emplace(piece.call, outgoing_.Length());
    stream_.Write(outgoing_, Await(write_, Step([this, bytes = piece.bytes](bool ok) {
                                     writing_ = false;
                                     sending_.reset();
                                     window_bytes_ -= bytes;
                                     unsent_bytes_ -= bytes;
                                     outgoing_.Clear();
                                     active_at_ = Clock::now();
                                     if (!ok) Abort(ClientGone());
                                   })));
  }

  // The call ends once all that has been read is answered.
  void StopReading(const absl::Status& status) {
    if (!ending_) ending_ = status;
  }

  // The call ends once the window has been written.
  void EndAfterWindow(const absl::Status& status) {
    StopReading(status);
    ending_->Update(status);
    DropRequest();
  }

  void DropRequest() {
    if (std::exchange(unparsed_, false)) FreeRequest(incoming_, *origin_);
    remaining_ = nullptr;
  }

  // The call ends now. Pieces that the engine has live until it is done with them.
  void Abort(const absl::Status& status) {
    if (!aborted_.exchange(true)) ending_ = status;
    DropRequest();
    paused_ = nullptr;
    window_.clear();
  }

  void SendStatus() {
    closing_ = true;
    const auto finish = Owning([this](const absl::Status& status) {
      stream_.Finish(ToGrpc(status, context_), Await(write_, [](bool /*ok*/) {}));
    });
    logged_ == ending_ ? finish(*ending_) : LogEnding(*ending_, finish);
  }

  // An ending that no piece has told of is a call of its own.
  void LogEnding(const absl::Status& ending, const Call::Next& next) {
    const auto call = std::make_shared<Call>(core_, thread_, RequestType::kMethod, origin_);
    call->Identify().IgnoreError();  // for the caller's name
    call->Release(ending, Owning([call, next](const absl::Status& status) { next(status); }));
  }

  Core& core_;
  const RequestStream& request_;
  RawStream stream_{&context_};
  std::shared_ptr<const Origin> origin_;
  Clock::time_point active_at_;
  std::optional<Memory::Lease> memory_;

  Completion read_;
  grpc::ByteBuffer incoming_;
  bool unparsed_ = false;
  std::shared_ptr<RequestType> remaining_;
  size_t remaining_bytes_ = 0;

  std::deque<std::shared_ptr<Piece>> window_;
  size_t window_bytes_ = 0;        // with the piece that is being written
  size_t unsent_bytes_ = 0;        // of those that are signed
  std::shared_ptr<Piece> paused_;  // the window's last, while the queue has no room for it
  grpc::Alarm alarm_;
  Completion retry_;

  Completion write_;
  grpc::ByteBuffer outgoing_;
  std::optional<Call::Sending> sending_;
  bool writing_ = false;  // from a piece's release on

  std::optional<absl::Status> ending_;
  std::optional<absl::Status> logged_;  // the outcome of the last piece
  std::atomic<bool> aborted_ = false;   // the engine reads it too
  bool closing_ = false;
};

}  // namespace

void OpenSignStream(Core& core, ServingThread& thread, const RequestStream& request) {
  Rpc::Accept([&] { return std::make_shared<SignStream<ItemRequest>>(thread, core, request); });
}

void OpenSignPacked(Core& core, ServingThread& thread, const RequestStream& request) {
  Rpc::Accept([&] { return std::make_shared<SignStream<PackedRequest>>(thread, core, request); });
}

}  // namespace sigmill::server
