// Parses JSON that a user wrote.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"

namespace staffa {

// A key that is given twice is an error, since one of its values would be lost.
template <typename Json>
Json parse_json(std::string_view text) {
  using Event = typename Json::parse_event_t;
  std::vector<std::set<std::string>> keys;
  try {
    return Json::parse(text, [&](int depth, Event event, const Json& item) {
      if (depth >= 32) fail(Status::kInvalidArgument, "it is nested too deeply");
      if (event == Event::object_start) keys.emplace_back();
      if (event == Event::object_end) keys.pop_back();
      if (event == Event::key && !keys.back().insert(item).second) {
        fail(Status::kInvalidArgument, quote(item.template get<std::string>()), " is given twice");
      }
      return true;
    });
  } catch (const typename Json::parse_error& error) {
    const auto before = text.substr(0, std::max<size_t>(error.byte, 1) - 1);
    fail(Status::kInvalidArgument, "it is not valid JSON at line ", 1 + std::ranges::count(before, '\n'));
  } catch (const typename Json::out_of_range&) {
    fail(Status::kInvalidArgument, "it holds a number that is too large");
  }
}

}  // namespace staffa
