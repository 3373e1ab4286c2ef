// A user-defined operator, as the host describes it to the skel: a UserHeader, its UserParameters, a
// UserTensor for each input and then each output, and then the bytes that those refer to. Numbers such as
// `type` and `layout` are those of SnpeUdo/UdoBase.h.
#pragma once

#include "protocol/terms.h"

namespace staffa::dsp {

constexpr uint32_t kMaxUserRank = 12;
// With its slack, it fits the smallest chip's.
constexpr uint32_t kUserVtcmBytes = 255 * 1024;

// The command. Its description lies among the constants.
struct UserCall {
  Ref description;
  uint32_t bytes;
  Ref vtcm;  // Working memory: the first kUserVtcmBytes of Region::kFast.
};

// The command that turns codes into the float32 that an operator takes, or `encodes` what it gave.
struct Floats {
  Ref codes;
  Ref reals;
  uint32_t count;
  uint32_t is_wide;
  uint32_t encodes;
  float scale;
  float reciprocal;
  int32_t zero_point;
};

// Within the description. That of a text includes its NUL.
struct Piece {
  uint32_t offset;
  uint32_t bytes;
};

struct UserHeader {
  uint32_t library;  // As kOpenLibrary numbered it.
  Piece type;
  uint32_t parameter_count;
  uint32_t input_count;
  uint32_t output_count;
};

struct UserForm {
  uint32_t type;
  uint32_t layout;
  uint32_t is_quantized;
  float low;
  float high;
  uint32_t element_bytes;
  uint32_t rank;
  uint32_t dimensions[kMaxUserRank];
};

struct UserParameter {
  uint32_t kind;
  Piece name;
  Piece value;
  UserForm form;
};

struct UserTensor {
  UserForm form;
  Ref elements;
  // Where the operator takes it in D32, it gets a copy here. Otherwise there are no bytes.
  Ref tiles;
  uint32_t tile_bytes;
  // An output that may shrink has this many of its last dimensions written to `sizes`.
  uint32_t is_resizable;
  uint32_t size_count;
  Ref sizes;
};

// An image in D32: [batch][height][depth / 32][width][32], in which the last three axes have padding.
struct Tiling {
  static constexpr uint32_t kDepth = 32;
  struct Axis {
    constexpr uint64_t padded() const { return uint64_t{before} + size + after; }

    uint32_t size;
    uint32_t before;
    uint32_t after;
  };

  // The usual padding, which every input gets.
  static constexpr Tiling of(const uint32_t* sizes) {
    return {sizes[0], {sizes[1], 4, 4}, {sizes[2], 4, -sizes[2] % 4}, {sizes[3], 0, -sizes[3] % kDepth}};
  }

  uint32_t batch;
  Axis height;
  Axis width;
  Axis depth;
};

struct OpenLibraryRequest {
  uint32_t api_minor;  // The one to offer it first.
};

struct QueryRequest {
  uint32_t description_bytes;
};

// What the library wants of one tensor.
struct UserWish {
  static constexpr uint32_t kUnstated = 0xFFFFFFFF;

  uint32_t quantization;
  uint32_t layout;
};

// The loader's message, or the name of the symbol that is missing.
struct LibraryLog {
  char text[256];
};

struct UserFault {
  enum Step : uint16_t {
    kLoad,
    kSymbol,
    // For these, `code` is what the entry point returned.
    kInit,
    kGetVersion,
    kValidate,
    kQuery,
    kCreateFactory,
    kCreateOperation,
    kExecute,
    // For these two it is a pair of 16-bit numbers: major and minor, or inputs and outputs.
    kVersion,
    kCounts,
    // These concern the output at `position`.
    kSize,   // `code` is the number of its elements.
    kBytes,  // `code` is the size that the library set.
    kRange,
    kTiling,
  };

  Step step;
  uint16_t position;
  uint32_t code;
};

}  // namespace staffa::dsp
