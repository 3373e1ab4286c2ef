// Copies an operator's settings, which include its weights, out of MNN's memory. MNN passes only the address
// of the operator's table, so the copy has to follow each offset in it.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string_view>

#include "interface.h"

namespace staffa::mnn {

// The fields of MNN's `Op`. The settings are a union, which takes one slot for their kind.
enum class OpField : uint8_t {
  kInputs,
  kSettingsKind,
  kSettings,
  kName,
  kOutputs,
  kType,
  kDefaultFormat,
  kExternalPath
};

constexpr flatbuffers::voffset_t place_of(auto slot) { return 4 + 2 * static_cast<int>(slot); }

template <typename T>
T number_of(const Op* op, OpField field, T fallback = {}) {
  return reinterpret_cast<const flatbuffers::Table*>(op)->GetField<T>(place_of(field), fallback);
}
std::string_view text_of(const Op* op, OpField field);

bool can_copy_settings(const Op* op);
// Null if it has none.
flatbuffers::Offset<void> copy_settings(flatbuffers::FlatBufferBuilder& builder, const Op* op);

}  // namespace staffa::mnn
