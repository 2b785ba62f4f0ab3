// Everything here goes to standard error.
#pragma once

#include <string>

#include "host/options.h"

namespace sigmill::cli {

// A line for the person who ran the command.
void Say(const std::string& text);

// A line of the server's log, with its time and level.
void Log(Severity severity, const std::string& text);

}  // namespace sigmill::cli
