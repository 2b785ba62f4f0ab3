// Drives the C++ client for test_client_faults.py, which describes the commands.
#include <malloc.h>
#include <sigmill/client.h>

#include <algorithm>
#include <iostream>
#include <mutex>

namespace {

using namespace sigmill::remote;
using std::chrono::milliseconds;

// `work` says whether its result is right.
template <class Work>
void Report(Work work) {
  std::string line;
  try {
    line = work() ? "0" : "-1 a wrong result";
  } catch (const Error& error) {
    line = std::to_string(error.code()) + " " + error.what();
  }
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::cout << line << '\n' << std::flush;
}

std::string NextMessage(size_t bytes) {
  static int number = 0;
  std::string message = std::to_string(number++);
  message.resize(bytes, ' ');
  return message;
}

void SignEach(Client& client, size_t count, size_t bytes, int deadline_ms) {
  for (size_t i = 0; i < count; ++i) {
    const std::string message = NextMessage(bytes);
    CallOptions options;
    if (deadline_ms != 0) {
      options.deadline = std::chrono::steady_clock::now() + milliseconds(deadline_ms);
    }
    const auto done = [start = message.substr(0, 8)](std::future<Signature> result) {
      Report([&] {
        const Signature signature = result.get();
        if (!signature.error.empty()) throw Error(3, signature.error);
        return signature.bytes.starts_with(start);
      });
    };
    client.SignThen({"k"}, {message}, done, options);
  }
}

bool SignBulk(Client& client, size_t count) {
  std::vector<std::string> messages(count);
  std::vector<Item> items;
  for (std::string& message : messages) items.push_back({message = NextMessage(8)});
  return std::ranges::equal(client.Sign({"k"}, items), messages,
                            [](const Signature& signature, const std::string& message) {
                              return signature.bytes.starts_with(message);
                            });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  Client client({.address = argv[1], .timeout = milliseconds(std::stoi(argv[2]))});
  std::cin.tie(nullptr);
  size_t count = 0;
  size_t bytes = 0;
  int deadline_ms = 0;
  for (std::string command; std::cin >> command;) {
    if (command == "sign" && std::cin >> count >> bytes >> deadline_ms) {
      SignEach(client, count, bytes, deadline_ms);
    } else if (command == "bulk" && std::cin >> count) {
      Report([&] { return SignBulk(client, count); });
    } else if (command == "key") {
      Report([&] { return client.GetPublicKey({"k"}).version == 1; });
    } else if (command == "memory") {
      const struct mallinfo2 heap = mallinfo2();
      std::cout << heap.uordblks + heap.hblkhd << '\n' << std::flush;
    }
  }
}
