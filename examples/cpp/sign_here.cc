// Signs a batch in this process with a new key, and verifies it.
#include <sigmill/local.h>

#include <algorithm>
#include <iostream>

int main() try {
  using namespace sigmill::local;
  const PrivateKey key = PrivateKey::Generate("ML-DSA-65");

  std::vector<std::string> messages(1000);
  std::vector<Item> items;
  for (std::string& message : messages) {
    message = "invoice " + std::to_string(items.size());
    items.push_back({.data = message, .context = "billing"});
  }

  Signer signer;
  const std::vector<std::string> signatures = signer.Sign(key, items);
  const std::vector<bool> valid = signer.Verify(key.PublicKey(), items, signatures);
  std::cout << std::count(valid.begin(), valid.end(), true) << " of " << items.size()
            << " are valid\n";
} catch (const sigmill::local::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
