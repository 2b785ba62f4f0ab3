// Each of these adds its command to `parent`, and is in a file here or in key/.
#pragma once

#include <memory>

#include "cli/command.h"

namespace sigmill::cli {

std::unique_ptr<Command> NewKeyCreate(CLI::App& parent);
std::unique_ptr<Command> NewKeyImport(CLI::App& parent);
std::unique_ptr<Command> NewKeyRotate(CLI::App& parent);
std::unique_ptr<Command> NewKeyRetire(CLI::App& parent);
std::unique_ptr<Command> NewKeyDisable(CLI::App& parent);
std::unique_ptr<Command> NewKeyEnable(CLI::App& parent);
std::unique_ptr<Command> NewKeyDestroy(CLI::App& parent);
std::unique_ptr<Command> NewKeyList(CLI::App& parent);
std::unique_ptr<Command> NewKeyPublic(CLI::App& parent);
std::unique_ptr<Command> NewKeyExport(CLI::App& parent);
std::unique_ptr<Command> NewKeyRekey(CLI::App& parent);
std::unique_ptr<Command> NewKeyBackup(CLI::App& parent);
std::unique_ptr<Command> NewKeyRestore(CLI::App& parent);

std::unique_ptr<Command> NewAuditVerify(CLI::App& parent);
std::unique_ptr<Command> NewAuditFind(CLI::App& parent);

std::unique_ptr<Command> NewSign(CLI::App& parent);
std::unique_ptr<Command> NewVerify(CLI::App& parent);
std::unique_ptr<Command> NewServe(CLI::App& parent);
std::unique_ptr<Command> NewToken(CLI::App& parent);
std::unique_ptr<Command> NewBench(CLI::App& parent);
std::unique_ptr<Command> NewSelfTest(CLI::App& parent);
std::unique_ptr<Command> NewInfo(CLI::App& parent);
std::unique_ptr<Command> NewAgent(CLI::App& parent);

}  // namespace sigmill::cli
