#include "base/element_type.h"

#include <array>

namespace staffa {
namespace {

struct TypeFacts {
  std::string_view name;
  int64_t size = 0;
};

// Indexed by the type's number. ONNX's 8 is a string.
constexpr std::array<TypeFacts, 14> kTypes{{{},
                                            {"float32", 4},
                                            {"uint8", 1},
                                            {"int8", 1},
                                            {"uint16", 2},
                                            {"int16", 2},
                                            {"int32", 4},
                                            {"int64", 8},
                                            {},
                                            {"bool", 1},
                                            {"float16", 2},
                                            {"float64", 8},
                                            {"uint32", 4},
                                            {"uint64", 8}}};

}  // namespace

std::optional<Type> type_from_number(int64_t number) {
  if (number < 0 || number >= std::ssize(kTypes) || kTypes[number].size == 0) return std::nullopt;
  return static_cast<Type>(number);
}

std::string_view name_of(Type type) { return kTypes[static_cast<size_t>(type)].name; }
int64_t size_of(Type type) { return kTypes[static_cast<size_t>(type)].size; }
std::ostream& operator<<(std::ostream& out, Type type) { return out << name_of(type); }

}  // namespace staffa
