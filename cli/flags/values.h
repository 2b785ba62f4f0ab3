// Kinds of values that several commands take.
#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "keys/formats/private_key.h"

namespace sigmill::cli {

// An empty value is most often a shell variable that was not set.
inline CLI::Option* NotEmpty(CLI::Option* option) {
  return option->check([](const std::string& value) { return value.empty() ? "it is empty" : ""; });
}

template <class Text>
CLI::Option* AddText(CLI::App& app, const char* name, Text& text, const char* type,
                     const char* help) {
  return NotEmpty(app.add_option(name, text, help)->type_name(type));
}

// A flag that takes one of some words, in either case.
template <class Value, class Target>
CLI::Option* AddChoice(CLI::App& app, const char* name, Target& target,
                       const std::vector<std::pair<std::string, Value>>& choices,
                       const char* help) {
  std::vector<std::string> words;
  for (const auto& [word, value] : choices) words.push_back(word);
  const auto choose = [&target, choices, words, name](const std::string& typed) {
    for (const auto& [word, value] : choices) {
      if (absl::AsciiStrToLower(word) == absl::AsciiStrToLower(typed)) return void(target = value);
    }
    throw CLI::ValidationError(name, "it must be one of " + absl::StrJoin(words, ", "));
  };
  return app.add_option_function<std::string>(name, choose, help)
      ->type_name(absl::StrJoin(words, "|"));
}

CLI::Option* AddAlgorithm(CLI::App& app, std::optional<Algorithm>& algorithm, const char* help);
CLI::Option* AddFormat(CLI::App& app, keys::Format& format);
CLI::Option* AddKeyDirectory(CLI::App& app, std::string& directory);

// A file or a command. Both exclude `server`, if there is one.
void AddPassphrase(CLI::App& app, keys::PassphraseSource& source, CLI::Option* server = nullptr);

// Such as 90d.
CLI::Option* AddAge(CLI::App& app, const char* name, std::optional<absl::Duration>& age,
                    const char* help);
CLI::Option* AddKeyVersion(CLI::App& app, uint32_t& version,
                           const char* help = "The key's version [the current one]");

}  // namespace sigmill::cli
