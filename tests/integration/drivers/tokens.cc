// Issues and verifies tokens under the key `two`, at the address that it is given.
#include <iostream>

#include "sigmill/client.h"

using namespace sigmill::remote;

int main(int /*count*/, char** arguments) {
  Client client({arguments[1]});
  std::vector<std::future<std::string>> calls;
  calls.reserve(300);
  for (int n = 0; n < 300; ++n) {
    calls.push_back(client.SignJwt({"two"}, R"({"aud":"a","n":)" + std::to_string(n) + "}", "JWT"));
  }
  std::string token;
  for (auto& call : calls) {
    token = call.get();
    std::cout << client.VerifyJwt({"two"}, token, {.audience = "a"}) << "\n";
  }
  const auto code = [](auto call) {
    try {
      call();
    } catch (const Error& error) {
      return error.code();
    }
    return 0;
  };
  std::cout << code([&] { client.SignJwt({"two"}, "{\"a\":\"\xff\"}").get(); })
            << code([&] { client.VerifyJwt({"two"}, token); })
            << code([&] { client.VerifyJwt({"k65"}, token, {.audience = "a"}); }) << "\n"
            << client.GetPublicKey({"two"}).kid() << "\n"
            << token << "\n";
}
