// A view that keeps its bytes alive, so that the signatures of a batch can stay where they arrived.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace sigmill {

class SharedBytes {
 public:
  SharedBytes() = default;
  SharedBytes(std::shared_ptr<const void> owner, std::string_view bytes)
      : owner_(std::move(owner)), bytes_(bytes) {}
  explicit SharedBytes(std::string bytes) {
    auto own = std::make_shared<const std::string>(std::move(bytes));
    bytes_ = *own;
    owner_ = std::move(own);
  }

  [[nodiscard]] std::string_view view() const { return bytes_; }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view bytes_;
};

}  // namespace sigmill
