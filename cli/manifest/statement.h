// A manifest as an in-toto statement, version 1. Its subjects are the files, and its predicate has
// the kinds of the entries.
#pragma once

#include "cli/manifest/tree.h"

namespace sigmill::cli {

inline constexpr char kStatementType[] = "application/vnd.in-toto+json";

// Its tree takes several times as much memory.
inline constexpr size_t kMaxStatementBytes = size_t{64} << 20;

absl::StatusOr<std::string> StatementOf(const Tree& tree);

// The text of the same manifest. A statement with another predicate gives only its files.
absl::StatusOr<std::string> ManifestOfStatement(std::string_view statement);

}  // namespace sigmill::cli
