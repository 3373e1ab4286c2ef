#include "settings.h"

#include <map>
#include <set>

namespace staffa::mnn {
namespace {

using flatbuffers::Table;
using flatbuffers::uoffset_t;

// What an offset leads to: a vector of numbers of some width, a string, or one of MNN's tables.
// clang-format off
enum class Target : uint8_t {
  kBytes, kShorts, kWords, kLongs, kText, kOp, kSettings, kPlainTable, kBlob, kWindow, kWindow3D,
  kCompressedWeights, kSteps, kSparsity, kAttribute, kListValue, kNamedAttributes, kLayerNorm, kTensorDescription,
  kRegion, kView, kCommand };
// clang-format on
using enum Target;

struct Link {
  int slot;
  Target target;
  bool is_list = false;
};
using Links = std::vector<Link>;

Links each(Target target, std::initializer_list<int> slots, Links others = {}) {
  for (const int slot : slots) others.push_back({slot, target});
  return others;
}

const Links& links_of(Target table) {
  static const std::map<Target, Links> kLinks = {
      {kOp, each(kWords, {0, 4}, each(kText, {3, 7}, {{2, kSettings}}))},
      {kPlainTable, {}},
      {kBlob,
       each(kWords, {0, 5, 7}, {{3, kBytes}, {4, kBytes}, {6, kLongs}, {8, kText, true}, {9, kLongs}})},
      {kWindow, each(kWords, {14, 15})},
      {kWindow3D, each(kWords, {0, 1, 2, 3, 10})},
      {kCompressedWeights, each(kWords, {1, 13}, {{0, kBytes}, {14, kShorts}})},
      {kSteps, each(kWords, {1, 2, 3, 10, 12}, {{0, kBytes}})},
      {kSparsity, {{1, kAttribute, true}}},
      {kAttribute, each(kText, {0, 3}, {{6, kBlob}, {7, kListValue}, {8, kNamedAttributes}})},
      {kListValue, each(kWords, {1, 2, 4}, {{0, kText, true}, {3, kBytes}})},
      {kNamedAttributes, {{0, kText}, {1, kAttribute, true}}},
      {kLayerNorm, each(kWords, {0, 2, 3}, {{5, kLongs}})},
      {kTensorDescription, {{0, kBlob}, {2, kText}, {3, kRegion, true}, {4, kPlainTable}}},
      {kRegion, each(kView, {0, 1}, {{2, kWords}})},
      {kView, {{1, kWords}}},
      {kCommand, each(kWords, {1, 2, 3, 6}, {{0, kOp}, {4, kView, true}})}};
  return kLinks.at(table);
}

// By the number in MNN's union OpParameter. A kind that is not listed has numbers alone.
const Links& links_of_settings(uint8_t kind) {
  static const std::map<uint8_t, Links> kLinks = {
      {1, each(kPlainTable, {1, 2, 3})},      // QuantizedAdd
      {5, each(kWords, {1, 2, 3, 4, 5, 6})},  // BatchNorm
      {7, links_of(kBlob)},                   // Blob
      {9, each(kWords, {1, 2},                // Convolution2D
               {{0, kWindow}, {3, kCompressedWeights}, {4, kSteps}, {5, kSparsity}, {6, kLongs}})},
      {10, {{1, kWords}}},                                    // Crop
      {12, {{0, kPlainTable}}},                               // Dequantize
      {14, {{1, kWords}}},                                    // Eltwise
      {20, each(kWords, {3, 4}, {{7, kCompressedWeights}})},  // InnerProduct
      {21, {{0, kWords}}},                                    // Input
      {24, each(kBlob, {3, 4, 5, 6, 7})},                     // LSTM
      {25, each(kWords, {3, 4})},                             // MatMul
      {27, {{3, kWords}}},                                    // Normalize
      {29, {{0, kWords}}},                                    // Permute
      {30, links_of(kNamedAttributes)},                       // Plugin
      {31, {{11, kWords}}},                                   // Pool
      {32, {{1, kWords}}},                                    // PRelu
      {33, each(kWords, {0, 1, 2, 3})},                       // PriorBox
      {34, each(kBlob, {6, 7, 8})},                           // Proposal
      {36, {{0, kWords}}},                                    // QuantizedBiasAdd
      {37, each(kWords, {2, 3}, {{4, kPlainTable}})},         // QuantizedConcat
      {38, each(kPlainTable, {0, 1})},                        // QuantizedLogistic
      {43, {{0, kWords}}},                                    // QuantizedReshape
      {50, {{1, kWords}}},                                    // ReductionParam
      {55, {{0, kWords}}},                                    // Reshape
      {58, each(kWords, {1, 2}, {{3, kLongs}})},              // Scale
      {61, {{1, kWords}}},                                    // Slice
      {63, each(kBlob, {0, 1})},                              // SpaceBatch
      {64, {{0, kWords}}},                                    // SqueezeParam
      {67,
       each(kPlainTable, {9, 11, 12, 14}, {{0, kWords}, {2, kWindow}, {3, kBytes}})},  // TfQuantizedConv2D
      {70, {{2, kBytes}}},                                                             // UnaryOp
      {71, {{0, kWords}}},                                                             // MomentsParam
      {72, each(kBlob, {4, 5, 6, 7, 8, 9, 10, 11, 12, 13})},                           // RNNParam
      {74, links_of(kSteps)},                                                          // QuantizedFloatParam
      {76, each(kSteps, {1, 2, 3})},                                                   // EltwiseInt8
      {78, each(kText, {0, 1}, {{2, kBytes}, {3, kAttribute, true}})},                 // Extra
      {79, each(kWords, {0, 1, 2})},                                                   // Pool3D
      {80, each(kWords, {1, 2}, {{0, kWindow3D}, {3, kLongs}})},                       // Convolution3D
      {82, {{7, kWords}}},         // DetectionPostProcessParam
      {88, links_of(kLayerNorm)},  // LayerNorm
      {89, {{2, kWords}}},         // TensorArray
      {92, each(kWords, {1, 2},    // LoopParam
                {{3, kTensorDescription, true}, {6, kCommand, true}, {7, kCommand, true}})},
      {93, each(kWords, {4, 5, 6, 8})},           // ImageProcessParam
      {95, each(kWords, {2, 3}, {{6, kLongs}})},  // GroupNorm
      {102, each(kLayerNorm, {4, 5})}};           // RoPEParam
  const auto found = kLinks.find(kind);
  return found != kLinks.end() ? found->second : links_of(kPlainTable);
}

class Copier {
 public:
  explicit Copier(flatbuffers::FlatBufferBuilder& builder) : builder_(builder) {}

  // 0 if the field is absent.
  uoffset_t field(const Table& table, const Link& link) {
    const auto* start = table.GetPointer<const uint8_t*>(place_of(link.slot));
    if (start == nullptr) return 0;
    if (link.target == kSettings) {
      return copy_table(start,
                        links_of_settings(table.GetField<uint8_t>(place_of(OpField::kSettingsKind), 0)));
    }
    if (!link.is_list) return copy(start, link.target);
    std::vector<flatbuffers::Offset<void>> items;
    for (const Table* item : *reinterpret_cast<const flatbuffers::Vector<flatbuffers::Offset<Table>>*>(start))
      items.emplace_back(copy(reinterpret_cast<const uint8_t*>(item), link.target));
    return builder_.CreateVector(items).o;
  }

 private:
  template <typename T>
  uoffset_t numbers(const uint8_t* start) {
    const auto* stored = reinterpret_cast<const flatbuffers::Vector<T>*>(start);
    return builder_.CreateVector(stored->data(), stored->size()).o;
  }

  uoffset_t copy(const uint8_t* start, Target target) {
    switch (target) {
      case kBytes:
        return numbers<uint8_t>(start);
      case kShorts:
        return numbers<uint16_t>(start);
      case kWords:
        return numbers<uint32_t>(start);
      case kLongs:
        return numbers<uint64_t>(start);
      case kText:
        return builder_.CreateString(reinterpret_cast<const flatbuffers::String*>(start)).o;
      default:
        return copy_table(start, links_of(target));
    }
  }

  // The table and its vtable are copied as bytes, and then only the offsets change. No number in one is wider
  // than an offset.
  uoffset_t copy_table(const uint8_t* start, const Links& links) {
    const auto& table = *reinterpret_cast<const Table*>(start);
    std::map<flatbuffers::voffset_t, uoffset_t> children;
    for (const Link& link : links) {
      if (const uoffset_t child = field(table, link))
        children[table.GetOptionalFieldOffset(place_of(link.slot))] = child;
    }
    const auto* sizes = reinterpret_cast<const flatbuffers::voffset_t*>(table.GetVTable());
    builder_.PreAlign(sizes[1], sizeof(uoffset_t));
    builder_.PushBytes(start, sizes[1]);
    const uoffset_t copied = builder_.GetSize();
    uint8_t* bytes = builder_.GetCurrentBufferPointer();
    flatbuffers::WriteScalar<flatbuffers::soffset_t>(bytes, sizes[0]);
    for (const auto& [place, child] : children)
      flatbuffers::WriteScalar<uoffset_t>(bytes + place, copied - place - child);
    builder_.PushBytes(table.GetVTable(), sizes[0]);
    return copied;
  }

  flatbuffers::FlatBufferBuilder& builder_;
};

}  // namespace

std::string_view text_of(const Op* op, OpField field) {
  const auto* text =
      reinterpret_cast<const Table*>(op)->GetPointer<const flatbuffers::String*>(place_of(field));
  return text != nullptr ? std::string_view(text->c_str(), text->size()) : "";
}

bool can_copy_settings(const Op* op) {
  constexpr uint8_t kLastKind = 102;
  // Those of strings, of subgraphs and of attention, which keeps a cache in MNN's own backend.
  static const std::set<uint8_t> kLeftOut = {3, 49, 85, 86, 98, 100};
  const auto kind = number_of<uint8_t>(op, OpField::kSettingsKind);
  return kind <= kLastKind && !kLeftOut.contains(kind);
}

flatbuffers::Offset<void> copy_settings(flatbuffers::FlatBufferBuilder& builder, const Op* op) {
  return Copier(builder).field(*reinterpret_cast<const Table*>(op),
                               {static_cast<int>(OpField::kSettings), kSettings});
}

}  // namespace staffa::mnn
