// Options that a user gives by name.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "base/error.h"

namespace staffa {

// The meaning of a name, in either case. Fails with a list of the names.
template <typename Meaning>
Meaning choose(std::string_view kind, std::string_view given,
               std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  std::vector<std::string> names;
  for (const auto& [name, meaning] : choices) {
    if (std::ranges::equal(name, given, {}, lower, lower)) return meaning;
    names.emplace_back(name);
  }
  fail(Status::kInvalidArgument, "there is no ", kind, " ", quote(given), "; the choices are ",
       join(names, ", "));
}

}  // namespace staffa
