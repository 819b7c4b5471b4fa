#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// The probe must build from the CUDA Toolkit alone, so it writes its own JSON.
namespace fabricast::probe {

/// A JSON value, as text.
class Json {
 public:
  struct Member;

  Json(bool flag) : text_(flag ? "true" : "false") {}
  Json(double number);
  template <class Integer>
    requires std::is_integral_v<Integer>
  Json(Integer number) : text_(std::to_string(number)) {}
  Json(const std::string& text);
  Json(const char* text) : Json(std::string(text)) {}
  Json(std::optional<bool> flag) : text_(flag ? Json(*flag).text_ : "null") {}

  /// `text` is JSON already.
  static Json verbatim(std::string text);
  /// `gap` goes before each item.
  static Json list(const std::vector<Json>& items, std::string_view gap = "");
  static Json object(const std::vector<Member>& members, std::string_view gap = "");

  /// A list of what `convert` makes of each item.
  template <class Item, class Convert>
  static Json each(const std::vector<Item>& items, Convert convert) {
    std::vector<Json> converted;
    converted.reserve(items.size());
    for (const Item& item : items) {
      converted.push_back(convert(item));
    }
    return list(converted);
  }
  template <class Item>
  static Json each(const std::vector<Item>& items) {
    return list({items.begin(), items.end()});
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

struct Json::Member {
  std::string key;
  Json value;
};

}  // namespace fabricast::probe
