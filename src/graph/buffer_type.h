// The form in which a caller passes a model's float32 inputs and outputs.
#pragma once

#include "graph/graph.h"

namespace staffa {

enum class BufferType : uint8_t { kFloat, kTf8, kTf16, kUint8 };

// By SNPE's names.
BufferType buffer_type_named(std::string_view name);

// What unsigned integers mean for this tensor; nothing if it cannot be passed so. With kFloat they are its
// own codes. kTf8 and kTf16 cover the range of those in their own number of steps, and fail if it has none.
std::optional<Encoding> buffer_encoding(BufferType type, const Value& value);

}  // namespace staffa
