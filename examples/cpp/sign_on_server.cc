// Has a server sign a batch, and verify it.
#include <sigmill/client.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  using namespace sigmill::remote;
  if (argc != 3) {
    std::cerr << "usage: sign_on_server ADDRESS KEY\n";
    return 2;
  }
  Client client({.address = argv[1]});

  // With its version named, one key signs the whole batch even if it is rotated meanwhile.
  const Key key = {argv[2], client.GetPublicKey({argv[2]}).version};

  std::vector<std::string> messages(1000);
  std::vector<Item> items;
  for (std::string& message : messages) {
    message = "invoice " + std::to_string(items.size());
    items.push_back({.data = message, .context = "billing"});
  }

  const std::vector<std::string_view> views(messages.begin(), messages.end());
  const Signatures all = client.SignAll(key, views, "billing");
  std::vector<std::string> signatures;
  for (const Signatures::View& signature : all.items) signatures.emplace_back(signature.bytes);
  const std::vector<bool> valid = client.Verify(key, items, signatures);
  std::cout << std::count(valid.begin(), valid.end(), true) << " of " << items.size()
            << " are valid\n";
} catch (const sigmill::remote::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
