// The signer handle in this process, and documents of any size on it.
#include "base/limits.h"
#include "client/any_size.h"
#include "client/local_signer.h"
#include "keys/directory/editor.h"
#include "tests/support/files.h"
#include "tests/support/tap.h"

namespace sigmill::client {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

// A document whose first MiB is in memory, and whose rest comes in pieces.
Document Streamed(std::string_view text) {
  std::string_view rest = text.substr(limits::kMessageBytes + 1);
  return Document(Message::Pure(AsBytes(text.substr(0, limits::kMessageBytes + 1)), AsBytes("c")),
                  [rest]() mutable -> absl::StatusOr<std::string_view> {
                    const std::string_view piece = rest.substr(0, 1000);
                    rest.remove_prefix(piece.size());
                    return piece;
                  });
}

class SignerTest : public testing::Test {
 protected:
  SignerTest() {
    const auto editor = [&] { return keys::KeyEditor::Open(folder / "k", "k", {}, true).value(); };
    EXPECT_EQ(editor().Create(*TestKey(1)), absl::OkStatus());
    EXPECT_EQ(editor().Rotate(*TestKey(2), false).value(), 2);
    signer.emplace(engine, keys::KeyDirectory::Load(folder / "k", {}).value());
  }

  TemporaryFolder folder;
  Tap tap;
  std::shared_ptr<Engine> engine = LocalSigner::StartEngine(TappedEngine(tap)).value();
  std::optional<LocalSigner> signer;
  const std::string large = std::string(limits::kMessageBytes + 12'345, 'x');
};

TEST_F(SignerTest, AFaultCostsOnlyItsItem) {
  const std::string long_context(256, 'c');
  const Message good = Message::Pure(AsBytes("m"));
  const std::vector<Message> messages = {
      Message::Pure({}, AsBytes(long_context)), Message::Mu(AsBytes("short")),
      Message::PreHashed(*PreHashNamed("SHA2-224"), AsBytes(long_context).first(28)), good};
  const std::vector<Signed> results = signer->Sign({"k"}, messages, false).value();
  const std::string_view signature = results[3].signature.value().view();
  EXPECT_EQ(results[3].key_version, 2);

  std::vector<SignedMessage> claims;
  for (const Message& message : messages) claims.push_back({message, AsBytes(signature)});
  const std::vector<Verdict> verdicts = signer->Verify({"k"}, claims).value();
  for (size_t i = 0; i < 3; ++i) {
    EXPECT_EQ(results[i].signature.status().code(), absl::StatusCode::kInvalidArgument);
    // A short pre-hash is refused only for signing.
    EXPECT_EQ(verdicts[i], i == 2 ? Verdict(false) : results[i].signature.status());
  }
  EXPECT_EQ(verdicts[3], Verdict(true));
}

TEST_F(SignerTest, ALargeDocumentGetsTheSignatureOfItsWholeMessage) {
  const Message whole = Message::Pure(AsBytes(large), AsBytes("c"));
  const Document broken(whole, [] { return absl::DataLossError("the disk failed"); });
  std::array documents = {Streamed(large), broken, Document(whole)};
  const auto results = SignAnySize(*signer, {"k"}, documents, true).value();
  const Signed direct = signer->Sign({"k"}, {&whole, 1}, true).value()[0];
  EXPECT_EQ(results[0].signature.value().view(), direct.signature.value().view());
  EXPECT_THAT(results[1].signature.status().ToString(), HasSubstr("the disk failed"));
  EXPECT_EQ(results[2].signature.value().view(), direct.signature.value().view());
}

TEST_F(SignerTest, OneReadingOfALargeDocumentServesEveryVersion) {
  const Message whole = Message::Pure(AsBytes(large), AsBytes("c"));
  const std::string old(
      signer->Sign({"k", 1}, {&whole, 1}, false).value()[0].signature.value().view());
  const std::string changed = large + "x";
  std::array documents = {Streamed(large), Streamed(large), Streamed(changed)};
  const std::vector<SignedDocument> claims = {{&documents[0], AsBytes(old), {1, 2}},
                                              {&documents[1], AsBytes(old), {2}},
                                              {&documents[2], AsBytes(old), {1, 2}}};
  EXPECT_THAT(VerifyAnySize(*signer, "k", claims).value(),
              ElementsAre(FieldsAre(Verdict(true), 1), FieldsAre(Verdict(false), _),
                          FieldsAre(Verdict(false), _)));
}

}  // namespace
}  // namespace sigmill::client
