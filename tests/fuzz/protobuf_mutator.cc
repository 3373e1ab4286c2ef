// Changes one field of a protobuf message, at any depth, and keeps the lengths around it right.
#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>

#include "fuzz/harness.h"

namespace staffa::fuzzing {
namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t tag;
  Wire wire;
  uint64_t number;
  std::string bytes;
};

// None when the bytes are no message.
std::vector<Field> fields_of(const std::string& bytes) {
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
      if (field.wire == Wire::varint) field.number = reader.get_uint64();
      if (field.wire == Wire::fixed32) field.number = reader.get_fixed32();
      if (field.wire == Wire::fixed64) field.number = reader.get_fixed64();
      if (field.wire == Wire::length_delimited) field.bytes = reader.get_bytes();
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string message_of(const std::vector<Field>& fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : fields) {
    if (field.wire == Wire::varint) writer.add_uint64(field.tag, field.number);
    if (field.wire == Wire::fixed32) writer.add_fixed32(field.tag, field.number);
    if (field.wire == Wire::fixed64) writer.add_fixed64(field.tag, field.number);
    if (field.wire == Wire::length_delimited) writer.add_bytes(field.tag, field.bytes);
  }
  return bytes;
}

// A changed name is soon refused. Larger fields hold more that can go wrong.
size_t weight_of(const Field& field) {
  const bool is_name =
      !field.bytes.empty() && std::ranges::all_of(field.bytes, [](char c) { return c >= ' ' && c <= '~'; });
  return is_name ? 1 : 8 + std::min<size_t>(field.bytes.size(), 96);
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void change(std::string& bytes) {
    std::vector<Field> fields = fields_of(bytes);
    if (fields.empty()) return change_plain(bytes);
    std::vector<size_t> weights;
    weights.reserve(fields.size());
    for (const Field& field : fields) weights.push_back(weight_of(field));
    const auto chosen = fields.begin() + std::discrete_distribution(weights.begin(), weights.end())(random_);
    if (one_in(24)) {
      fields.erase(chosen);
    } else if (one_in(24)) {
      fields.insert(chosen, Field(*chosen));
    } else if (one_in(24)) {
      *chosen = fields[random_() % fields.size()];
    } else if (chosen->wire == Wire::length_delimited) {
      change(chosen->bytes);
    } else {
      chosen->number = number_near(chosen->number);
    }
    bytes = message_of(fields);
  }

  bool one_in(unsigned count) { return random_() % count == 0; }

 private:
  uint64_t number_near(uint64_t number) {
    return one_in(2) ? kOddNumbers[random_() % kOddNumbers.size()] : number + random_() % 9 - 4;
  }

  // It may be text, or a tensor of int64.
  void change_plain(std::string& bytes) {
    uint64_t number = 0;
    const size_t size = bytes.size();
    if (size > 0 && size % sizeof(number) == 0 && !one_in(3)) {
      char* const place = &bytes[random_() % (size / sizeof(number)) * sizeof(number)];
      std::memcpy(&number, place, sizeof(number));
      number = number_near(number);
      std::memcpy(place, &number, sizeof(number));
      return;
    }
    bytes.resize(size + (size == 0 || one_in(2) ? 16 : 0));
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }

  std::minstd_rand random_;
};

}  // namespace
}  // namespace staffa::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                                                         size_t max_size, unsigned seed) {
  staffa::fuzzing::Mutator mutator(seed);
  std::string bytes(data, data + size);
  mutator.change(bytes);
  if (mutator.one_in(8) || bytes.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  return std::ranges::copy(bytes, data).out - data;
}
