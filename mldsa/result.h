// Errors as values, for the layers that use the standard library alone.
#pragma once

#include <string>
#include <utility>
#include <variant>

namespace sigmill {

struct Error {
  std::string message;
  bool needs_restart = false;  // the back end cannot work again in this process
  bool wrong_result = false;   // a check has found a signature wrong
};

// A T, or the Error that stands in its place.
template <class T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(Error error) : state_(std::move(error)) {}  // NOLINT(*-explicit-*)
  template <std::convertible_to<T> U>
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}  // NOLINT

  [[nodiscard]] bool ok() const { return state_.index() == 0; }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }
  T& operator*() & { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &**this; }

 private:
  std::variant<T, Error> state_;
};

#define SIGMILL_TRY(expression)                          \
  do {                                                   \
    if (const auto& tried = (expression); !tried.ok()) { \
      return tried.error();                              \
    }                                                    \
  } while (false)

}  // namespace sigmill
