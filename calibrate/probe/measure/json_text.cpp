#include "json_text.hpp"

#include <array>
#include <cmath>
#include <cstdio>
#include <utility>

namespace fabricast::probe {
namespace {

std::string joined(const std::vector<Json>& items, std::string_view gap) {
  std::string text;
  for (const Json& item : items) {
    if (!text.empty()) {
      text += gap.empty() ? ", " : ",";
    }
    text.append(gap).append(item.text());
  }
  return text;
}

}  // namespace

Json::Json(double number) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.6g", number);
  text_ = std::isfinite(number) ? digits.data() : "null";
}

Json::Json(const std::string& text) : text_(1, '"') {
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') {
      text_.append(1, '\\').append(1, c);
    } else if (c == '\n') {
      text_ += "\\n";
    } else if (code < ' ' || code > '~') {
      // Byte by byte, so that a name in any encoding leaves the file valid.
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", code);
      text_ += escape.data();
    } else {
      text_ += c;
    }
  }
  text_ += '"';
}

Json Json::verbatim(std::string text) {
  Json json(false);
  json.text_ = std::move(text);
  return json;
}

Json Json::list(const std::vector<Json>& items, std::string_view gap) {
  return verbatim("[" + joined(items, gap) + "]");
}

Json Json::object(const std::vector<Member>& members, std::string_view gap) {
  std::vector<Json> pairs;
  pairs.reserve(members.size());
  for (const Member& member : members) {
    pairs.push_back(verbatim(Json(member.key).text() + ": " + member.value.text()));
  }
  return verbatim("{" + joined(pairs, gap) + "}");
}

}  // namespace fabricast::probe
