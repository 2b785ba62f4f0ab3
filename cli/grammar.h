#pragma once

#include <CLI/CLI.hpp>
#include <map>

#include "cli/commands.h"

namespace sigmill::cli {

using Command = absl::StatusOr<Exit> (*)(const Arguments&);

// Adds every command, with its flags and its help. Parsing fills in `arguments`.
std::map<CLI::App*, Command> AddCommands(CLI::App& app, Arguments& arguments);

}  // namespace sigmill::cli
