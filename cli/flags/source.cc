#include "cli/flags/source.h"

#include "absl/strings/str_replace.h"

namespace sigmill::cli {

namespace {

void AddInputFlags(CLI::App& app, Source& source) {
  CLI::Option* const files =
      app.add_option("files", source.files, "Files or directories; each file has a FILE.sig")
          ->type_name("PATH");
  CLI::Option* const list =
      AddText(app, "--files-from", source.files_from, "FILE", "Each line is such a path")
          ->excludes(files);
  CLI::Option* const lines = AddText(app, "--lines", source.lines, "FILE", "Each line is a message")
                                 ->excludes(files, list);
  CLI::Option* const jsonl =
      AddText(app, "--jsonl", source.jsonl, "FILE",
              "Each line has text, message or mu, and may have id and context")
          ->excludes(files, list, lines);

  AddText(app, "--exclude", source.walk.excluded, "PATTERN",
          "A name or path to pass over; may be repeated")
      ->allow_extra_args(false)
      ->excludes(lines, jsonl);
  AddText(app, "--signature-dir", source.walk.signature_directory, "DIR",
          "Where the files' signatures are [beside them]")
      ->excludes(lines, jsonl);

  JsonLines::Options& json = source.json;
  CLI::Option* const member =
      AddText(app, "--member", json.member, "NAME", "The message is this member's text")
          ->needs(jsonl);
  CLI::Option* const base64 =
      app.add_flag("--base64", json.base64, "That member is in base64")->needs(jsonl);
  app.add_flag("--whole-line", json.whole_line, "The message is the line, with all its members")
      ->needs(jsonl)
      ->excludes(member, base64);
  AddText(app, "--id-member", json.id_member, "NAME", "The member that is a line's id [id]")
      ->needs(jsonl);
}

void AddFormFlags(CLI::App& app, Source& source) {
  CLI::Option* const context =
      app.add_option("--context", source.context, "The context string, up to 255 bytes")
          ->type_name("TEXT")
          ->each([&](const std::string& /*text*/) { source.json.context_given = true; });
  const auto set_hash = [&](const std::string& typed) {
    const auto plain = [](std::string_view name) {
      return absl::StrReplaceAll(absl::AsciiStrToUpper(std::string(name)),
                                 {{"SHA2-", "SHA"}, {"-", ""}, {"_", ""}});
    };
    const auto hash = std::ranges::find(PreHashes(), plain(typed),
                                        [&](const PreHash& h) { return plain(h.name); });
    if (hash == PreHashes().end()) {
      throw CLI::ValidationError("--prehash", "use a name such as SHA2-512, SHA3-512 or SHAKE-256");
    }
    source.prehash = &*hash;
  };
  CLI::Option* const prehash =
      app.add_option_function<std::string>("--prehash", set_hash, "Use HashML-DSA [SHA2-512]")
          ->type_name("[HASH]");
  app.add_flag("--jws", source.jws, "Each message is the payload of a compact JWS")
      ->excludes(context, prehash);
  app.add_flag("--dsse", source.dsse, "Each message is the payload of a DSSE envelope")
      ->excludes("--context", "--prehash", "--jws");
  AddText(app, "--payload-type", source.payload_type, "TYPE", "The type of an envelope's payload")
      ->needs("--dsse")
      ->check([](const std::string& type) {
        return std::ranges::all_of(type, absl::ascii_isprint) ? "" : "it must be printable ASCII";
      });
}

}  // namespace

void AddSourceFlags(CLI::App& app, Source& source) {
  AddInputFlags(app, source);
  AddFormFlags(app, source);
  AddText(app, "--manifest", source.manifest, "FILE",
          "One signed list of a directory's files, as sha512sum writes it")
      ->excludes("--files-from", "--lines", "--jsonl", "--signature-dir", "--jws",
                 "--payload-type");
}

absl::Status CheckOneStandardInput(const std::vector<std::string>& paths) {
  if (std::ranges::count(paths, "-") <= 1) return absl::OkStatus();
  return absl::InvalidArgumentError("only one input can be standard input");
}

}  // namespace sigmill::cli
