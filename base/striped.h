// A value for each of many locks, so that threads which work on different keys share none.
#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <thread>

namespace sigmill {

template <class T>
class Striped {
 public:
  // Calls use(value) under the lock of that key's stripe.
  template <class Key, class Use>
  auto With(const Key& key, Use use) {
    Stripe& stripe = stripes_[std::hash<Key>()(key) % stripes_.size()];
    const std::lock_guard lock(stripe.mutex);
    return use(stripe.value);
  }

  template <class Use>
  void ForEach(Use use) {
    for (Stripe& stripe : stripes_) {
      const std::lock_guard lock(stripe.mutex);
      use(stripe.value);
    }
  }

 private:
  struct alignas(128) Stripe {
    std::mutex mutex;
    T value;
  };

  std::array<Stripe, 61> stripes_;
};

}  // namespace sigmill
