// A list that any thread adds to without a lock, and that is emptied all at once.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>
#include <vector>

namespace sigmill {

// It must be empty when it goes.
template <class T>
class LockFreeList {
 public:
  // Returns whether it was empty, and so whether it is this thread's turn to empty it.
  bool Add(T value) {
    Node* const node = new Node{std::move(value), nullptr};
    Node* earlier = newest_;
    do {
      node->earlier = earlier;
    } while (!newest_.compare_exchange_weak(earlier, node));
    return earlier == nullptr;
  }

  // The oldest first.
  std::vector<T> TakeAll() {
    std::vector<T> all;
    for (std::unique_ptr<Node> node(newest_.exchange(nullptr)); node; node.reset(node->earlier)) {
      all.push_back(std::move(node->value));
    }
    std::ranges::reverse(all);
    return all;
  }

 private:
  struct Node {
    T value;
    Node* earlier;
  };

  std::atomic<Node*> newest_ = nullptr;
};

}  // namespace sigmill
