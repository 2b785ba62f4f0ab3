#include "cli/flags/server.h"

#include "base/status.h"
#include "cli/terminal/log.h"

namespace sigmill::cli {

ServerFlags::ServerFlags(CLI::App& app)
    : flag_(AddText(app, "--server", options_.address, "ADDRESS",
                    "HOST:PORT, several with commas, or unix:PATH")
                ->group("Server")) {
  const auto set_timeout = [this](double seconds) {
    options_.timeout = std::chrono::milliseconds(static_cast<int64_t>(1000 * seconds));
  };
  for (CLI::Option* option :
       {app.add_flag("--tls", options_.tls, "Use TLS; each of the next four implies it"),
        AddText(app, "--tls-ca", files_.ca, "FILE",
                "The server's authority [$SIGMILL_TLS_CA, or the system's]"),
        AddText(app, "--tls-cert", files_.certificate, "FILE",
                "The client's certificate [$SIGMILL_TLS_CERT]"),
        AddText(app, "--tls-key", files_.private_key, "FILE", "Its private key [$SIGMILL_TLS_KEY]"),
        AddText(app, "--tls-name", options_.server_name, "NAME",
                "In the server's certificate [its host]"),
        AddText(app, "--token-file", files_.token, "FILE", "A bearer token [$SIGMILL_TOKEN]"),
        app.add_flag("--allow-insecure", options_.allow_insecure,
                     "Send the token afar without TLS"),
        app.add_option_function<double>("--timeout", set_timeout,
                                        "Give up after this long without an answer [60]")
            ->check(CLI::Range(0.001, 86400.0))
            ->type_name("SECONDS")}) {
    option->group("Server")->needs(flag_);
  }
}

absl::StatusOr<client::Options> ServerFlags::Read() const {
  client::Options options = options_;
  options.on_delay = Say;
  options.token = Variable("SIGMILL_TOKEN");
  options.files = files_;
  SIGMILL_RETURN_IF_ERROR(options.ReadFiles());
  return options;
}

}  // namespace sigmill::cli
