// Changes one value of a JSON text, at any depth.
#include <nlohmann/json.hpp>
#include <random>

#include "fuzz/harness.h"

namespace staffa::fuzzing {
namespace {

using nlohmann::json;

void list_values(json& value, std::vector<json*>& values) {
  values.push_back(&value);
  if (!value.is_structured()) return;
  for (json& inner : value) list_values(inner, values);
}

void change(json& root, std::minstd_rand& random) {
  constexpr std::array kOddReals = {0.5, -0.5, 1e-45, 1e-38, 1e-20, 1e20, 3e38, 1e300, -1e300};
  std::vector<json*> values;
  list_values(root, values);
  const auto any = [&](const auto& items) { return items[random() % items.size()]; };
  json& value = *any(values);
  if (value.is_structured() && !value.empty() && random() % 4 != 0) {
    const auto item = std::next(value.begin(), random() % value.size());
    value.is_array() && random() % 2 == 0 ? value.push_back(json(*item))
                                          : static_cast<void>(value.erase(item));
  } else if (value.is_number() && random() % 4 != 0) {
    value = random() % 3 == 0 ? json(any(kOddReals)) : json(any(kOddNumbers));
  } else {
    value = json(*any(values));
  }
}

}  // namespace
}  // namespace staffa::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                                                         size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  auto root = nlohmann::json::parse(data, data + size, nullptr, false);
  if (root.is_discarded() || random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  staffa::fuzzing::change(root, random);
  const std::string text = root.dump();
  return text.size() <= max_size ? std::ranges::copy(text, data).out - data : size;
}
