#include "server/config/config.h"

#include <openssl/crypto.h>

#include <filesystem>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/address.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/directory/layout.h"
#include "keys/files.h"
#include "server/config/budget.h"
#include "server/config/toml_table.h"

namespace sigmill::server {
namespace {

constexpr size_t kMaxConfigBytes = size_t{4} << 20;
constexpr int64_t kMany = 1'000'000'000;
constexpr int64_t kDay = 86'400;

void GetPath(TomlTable& settings, const std::string& name, const Config& config,
             std::string& path) {
  settings.Get(name, path);
  if (settings.Find(name) == nullptr || path == "-") return;
  if (path.empty()) return settings.Fail(name, "it is empty; leave it out instead");
  path = std::filesystem::path(config.file).parent_path() / path;
}

void GetAddress(TomlTable& settings, const std::string& name, std::string& address) {
  settings.Get(name, address);
  const absl::Status status = Address::Parse(address).status();
  if (!status.ok()) settings.Fail(name, std::string(status.message()));
}

void GetSeconds(TomlTable& settings, const std::string& name, std::chrono::seconds& time) {
  time = std::chrono::seconds(settings.Integer(name, 0, kDay).value_or(time.count()));
}

void ReadEngine(TomlTable& settings, EngineOptions& engine) {
  settings.GetChoice("backend", BackendChoices(), engine.backend);
  engine.threads = static_cast<int>(settings.Integer("threads", 1, kMaxThreads).value_or(0));
  engine.gpu_min_batch = settings.Integer("gpu_min_batch", 1, kMany).value_or(engine.gpu_min_batch);
  engine.cuda.streams =
      static_cast<uint32_t>(settings.Integer("gpu_streams", 1, kMaxGpuStreams).value_or(0));
  engine.cuda.slots =
      static_cast<uint32_t>(settings.Integer("gpu_slots", 1, kMaxGpuSlots).value_or(0));
  settings.Get("verify_after_sign", engine.verify_after_sign);
  settings.Each("gpus", [&](const toml::node& gpu) {
    const int64_t ordinal = gpu.value_exact<int64_t>().value_or(-1);
    if (ordinal < 0 || ordinal > 255) return settings.Fail("gpus", "it must list GPUs by number");
    engine.gpus.push_back(static_cast<int>(ordinal));
  });
}

void ReadRules(const std::string& key, TomlTable& settings, KeyRules& rules) {
  const absl::Status name = keys::CheckKeyName(key);
  if (!name.ok()) return settings.Fail("", std::string(name.message()));
  settings.Get("context", rules.context);
  if (rules.context.value_or("").size() > kMaxContextBytes) {
    settings.Fail("context", "it may have 255 bytes at most");
  }
  std::string mode;
  settings.GetChoice("mode", {"pure", "prehash"}, mode);
  if (!mode.empty()) rules.mode = mode == "pure" ? Message::Kind::kPure : Message::Kind::kPreHashed;
  settings.Get("deterministic", rules.deterministic);
  settings.Get("short_prehash", rules.short_prehash);
  settings.Get("jwks", rules.jwks);
  settings.Get("jwt_issuer", rules.jwt_issuer);
  if (rules.jwt_issuer == "") settings.Fail("jwt_issuer", "it is empty");
  if (const auto seconds = settings.Integer("jwt_lifetime_seconds", 1, INT32_MAX))
    rules.jwt_lifetime = absl::Seconds(*seconds);
  if (rules.pins_claims() && (!rules.context.value_or("").empty() || mode == "prehash")) {
    settings.Fail("",
                  "a token is signed pure and without a context, so this key could sign nothing");
  }
  settings.Get("planned", rules.planned);
  settings.Get("external_mu", rules.external_mu);
  if (rules.external_mu && (rules.context || rules.mode)) {
    settings.Fail("external_mu", "a key with a pinned context or mode refuses mu");
  }
}

// A day stands for its start, and a time without a zone is in UTC.
std::optional<absl::Time> ToTime(const toml::node& node) {
  if (!node.is_date() && !node.is_date_time()) return std::nullopt;
  const auto [day, time, offset] =
      node.is_date() ? toml::date_time(node.as_date()->get()) : node.as_date_time()->get();
  return absl::FromCivil(
      absl::CivilSecond(day.year, day.month, day.day, time.hour, time.minute, time.second),
      absl::FixedTimeZone(offset ? 60 * offset->minutes : 0));
}

absl::Time GetExpiry(TomlTable& settings) {
  const toml::node* const expires = settings.Find("expires");
  if (expires == nullptr) return absl::InfiniteFuture();
  const std::optional<absl::Time> time = ToTime(*expires);
  if (!time) settings.Fail("expires", "it must be a date such as 2030-01-31, without quotes");
  return time.value_or(absl::InfinitePast());
}

// No message repeats the value, which may be a token that was pasted in place of its hash.
void ReadToken(TomlTable& settings, const std::string& caller, Policy::Tokens& tokens) {
  constexpr size_t kLabelDigits = 8;
  std::string hex;
  settings.Get("sha256", hex);
  const Credential token = {caller, GetExpiry(settings),
                            "token:" + absl::AsciiStrToLower(hex.substr(0, kLabelDigits))};
  settings.CheckNoOthers();
  Sha256Digest hash{};
  if (hex.size() != 2 * hash.size() || !std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return settings.Fail("sha256",
                         "it must be the token's hash in 64 hex digits; see `sigmill token`");
  }
  OPENSSL_hexstr2buf_ex(hash.data(), hash.size(), nullptr, hex.c_str(), 0);
  if (hash == Sha256({})) return settings.Fail("sha256", "it is the hash of an empty token");
  if (!tokens.emplace(hash, token).second) {
    settings.Fail("sha256", "the token is given twice");
  }
}

void ReadAccessKey(TomlTable& settings, const std::string& caller, Config& config) {
  std::string id;
  std::string file;
  settings.Get("id", id);
  GetPath(settings, "secret_file", config, file);
  const Credential credential = {caller, GetExpiry(settings), "access_key:" + id};
  settings.CheckNoOthers();
  if (!keys::CheckKeyName(id).ok())
    return settings.Fail("id", "it must be up to 64 letters and digits");
  if (file.empty()) return settings.Fail("", "an access key needs a secret_file");
  if (!config.policy.access_keys.try_emplace(id, credential, file).second) {
    settings.Fail("id", "it is given twice");
  }
}

void EachInlineTable(TomlTable& settings, const std::string& name, const std::string& example,
                     const std::function<void(TomlTable&)>& read) {
  settings.Each(name, [&](const toml::node& each) {
    if (each.is_table()) return settings.Inline(name, *each.as_table(), read);
    settings.Fail(name, "each must be like " + example + "; see `sigmill token`", &each);
  });
}

void ReadTokens(TomlTable& settings, const std::string& caller, Policy::Tokens& tokens) {
  EachInlineTable(settings, "tokens", R"({ sha256 = "..." })",
                  [&](TomlTable& fields) { ReadToken(fields, caller, tokens); });
}

void ReadMonitoring(TomlTable& settings, Config& config) {
  settings.Get("tls", config.monitoring_tls);
  if (config.monitoring_tls && config.tls.certificate.empty())
    settings.Fail("tls", "it needs [tls]");
  if (settings.Find("tokens") != nullptr)
    ReadTokens(settings, "", config.policy.monitors.emplace());
}

void ReadCaller(const std::string& name, TomlTable& settings, Config& config) {
  if (name.empty()) return settings.Fail("", "a caller needs a name");
  Policy& policy = config.policy;
  Caller& caller = policy.callers[name];
  caller.name = name;
  policy.open = false;

  ReadTokens(settings, name, policy.tokens);
  EachInlineTable(settings, "access_keys", R"({ id = "...", secret_file = "..." })",
                  [&](TomlTable& fields) { ReadAccessKey(fields, name, config); });
  settings.EachString("certificates", [&](std::string identity) {
    if (config.tls.client_ca.empty()) return absl::InvalidArgumentError("it needs tls.client_ca");
    if (identity.empty() || absl::StrContains(identity, '*')) {
      return absl::InvalidArgumentError("each must be a whole URI or DNS name");
    }
    if (!absl::StrContains(identity, ':')) absl::AsciiStrToLower(&identity);
    const Credential credential = {.caller = name, .label = "certificate:" + identity};
    if (policy.certificates.emplace(identity, credential).second) return absl::OkStatus();
    return absl::InvalidArgumentError(Quoted(identity) + " is given twice");
  });
  for (size_t i = 0; i < kPermissionNames.size(); ++i) {
    settings.EachString(kPermissionNames[i], [&](const std::string& pattern) {
      caller.grants[i].push_back(pattern);
      if (pattern == "*") return absl::OkStatus();
      return keys::CheckKeyName(
          pattern.substr(0, pattern.size() - (pattern.ends_with('*') ? 1 : 0)));
    });
  }
  const std::optional<int64_t> rate = settings.Integer("signatures_per_second", 1, kMany);
  const std::optional<int64_t> burst = settings.Integer("burst", 1, kMany);
  if (rate) caller.quota = {*rate, burst.value_or(*rate)};
  if (burst && !rate) settings.Fail("burst", "it needs signatures_per_second");
}

void ReadAll(TomlTable& top, Config& config) {
  GetPath(top, "keys", config, config.keys);
  GetPath(top, "passphrase_file", config, config.passphrase.file);
  top.Get("passphrase_command", config.passphrase.command);
  if (!config.passphrase.file.empty() && !config.passphrase.command.empty()) {
    top.Fail("passphrase_command", "give either this or passphrase_file");
  }
  GetAddress(top, "listen", config.listen);
  GetAddress(top, "http", config.monitoring);
  if (top.Find("api") != nullptr) GetAddress(top, "api", config.api);
  top.EachString("host_names", [&](const std::string& name) {
    config.host_names.push_back(name);
    if (!name.empty() && name.find_first_of(":/*") == std::string::npos) return absl::OkStatus();
    return absl::InvalidArgumentError("each must be a whole name, without a scheme or a port");
  });
  top.Get("manage_keys", config.manage_keys);
  top.Get("require_encrypted_keys", config.require_encrypted_keys);
  top.Get("short_prehash", config.short_prehash);
  top.Get("kms", config.kms);
  top.Get("allow_insecure", config.allow_insecure);
  top.Table("tls", [&](TomlTable& tls) {
    GetPath(tls, "certificate", config, config.tls.certificate);
    GetPath(tls, "private_key", config, config.tls.private_key);
    GetPath(tls, "client_ca", config, config.tls.client_ca);
    tls.CheckNoOthers();
    if (config.tls.certificate.empty() || config.tls.private_key.empty()) {
      tls.Fail("", "it needs both certificate and private_key");
    }
  });
  top.Table("monitoring", [&](TomlTable& monitoring) { ReadMonitoring(monitoring, config); });
  top.Table("engine", [&](TomlTable& engine) { ReadEngine(engine, config.engine); });
  top.Table("limits", [&](TomlTable& limits) {
    config.engine.queue.items = limits.Integer("queue_items", 1, kMany).value_or(0);
    config.engine.queue.bytes = limits.Integer("queue_mib", 1, kMany).value_or(0) << 20;
    if (const auto mib = limits.Integer("memory_mib", Budget::kLeastMib, kMany)) {
      config.memory_bytes = *mib << 20;
    }
    config.connections = limits.Integer("connections", 1, kMany);
    config.streams_per_caller =
        limits.Integer("streams_per_caller", 1, kMany).value_or(config.streams_per_caller);
    GetSeconds(limits, "connection_age_seconds", config.connection_age);
  });
  top.Table("shutdown", [&](TomlTable& shutdown) {
    GetSeconds(shutdown, "delay_seconds", config.shutdown_delay);
    GetSeconds(shutdown, "drain_seconds", config.shutdown_drain);
  });
  top.Table("audit", [&](TomlTable& audit) {
    GetPath(audit, "file", config, config.audit.file);
    GetPath(audit, "chain_file", config, config.audit.chain_file);
    audit.Get("key", config.audit.key);
    if (const absl::Status name = keys::CheckKeyName(config.audit.key);
        audit.Find("key") != nullptr && !name.ok()) {
      audit.Fail("key", std::string(name.message()));
    }
    audit.Get("digests", config.audit.digests);
    audit.Get("sync", config.audit.sync);
    audit.Get("required", config.audit.required);
    audit.CheckNoOthers();
    if (config.audit.file.empty()) audit.Fail("", "it needs a file");
  });
  top.EachTable("key", [&](const std::string& name, TomlTable& rules) {
    ReadRules(name, rules, config.policy.rules[name]);
  });
  top.EachTable("caller", [&](const std::string& name, TomlTable& caller) {
    ReadCaller(name, caller, config);
  });
  top.CheckNoOthers();
}

}  // namespace

absl::StatusOr<Config> ParseConfig(std::string_view text, const std::string& file) {
  SIGMILL_ASSIGN_OR_RETURN(toml::table table, ParseToml(text, file));
  Config config;
  config.file = file;
  absl::Status status;
  TomlTable top(table, "", status);
  ReadAll(top, config);
  SIGMILL_RETURN_IF_ERROR(status);

  table.erase("key");
  table.erase("caller");
  table.erase("monitoring");
  config.fixed_settings = (std::ostringstream() << table << config.monitoring_tls).str();
  return config;
}

absl::StatusOr<Config> ReadConfig(const std::string& file) {
  if (file == "-") return absl::InvalidArgumentError("the configuration must be a file");
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes text, keys::ReadSmallFile(file, kMaxConfigBytes));
  SIGMILL_ASSIGN_OR_RETURN(Config config, ParseConfig(AsText(text), file));
  // To remove a secret revokes its key, and must not hold up the rest of the policy.
  for (auto& [id, key] : config.policy.access_keys) {
    std::error_code ignored;
    key.secret = std::filesystem::is_other(key.secret_file, ignored) || key.secret_file == "-"
                     ? absl::InvalidArgumentError(key.secret_file + " is not a file")
                     : keys::ReadFirstLine(key.secret_file);
  }
  return config;
}

}  // namespace sigmill::server
