// Reads the description of a user-defined operator into the structs that its library takes.
#pragma once

#include "protocol/calls.h"
#include "skel/heap.h"
#include "staffa/SnpeUdo/UdoImplDsp.h"

namespace staffa::dsp {

class UserDescription {
 public:
  UserDescription() = default;
  UserDescription(const UserDescription&) = delete;
  UserDescription& operator=(const UserDescription&) = delete;

  // `bytes` are aligned for any type, and outlive it. The tensors get no data.
  Status read(uint8_t* bytes, uint32_t count);

  const UserHeader& header() const { return header_; }
  uint32_t tensor_count() const { return header_.input_count + header_.output_count; }
  char* type() const { return reinterpret_cast<char*>(bytes_ + header_.type.offset); }
  SnpeUdo_Param_t* parameters() const { return parameters_.get(); }
  // These two count the inputs and then the outputs.
  SnpeUdo_TensorParam_t* tensors() const { return tensors_.get(); }
  const UserTensor& record(uint32_t tensor) const { return records_.get()[tensor]; }
  // Undoes whatever the library has written to the tensor's struct, but for its data.
  void reset(uint32_t tensor);

 private:
  struct Dimensions {
    uint32_t largest[kMaxUserRank];
    uint32_t current[kMaxUserRank];
  };

  bool holds(Piece piece) const { return uint64_t{piece.offset} + piece.bytes <= count_; }
  bool holds_text(Piece piece) const {
    return holds(piece) && piece.bytes > 0 && bytes_[piece.offset + piece.bytes - 1] == 0;
  }
  bool read_parameter(const UserParameter& record, uint32_t index);
  static void describe(const UserForm& form, Dimensions& dimensions, SnpeUdo_TensorParam_t& tensor);

  uint8_t* bytes_ = nullptr;
  uint32_t count_ = 0;
  UserHeader header_{};
  HeapArray<SnpeUdo_Param_t> parameters_;
  HeapArray<SnpeUdo_TensorParam_t> tensors_;
  HeapArray<UserTensor> records_;
  HeapArray<Dimensions> dimensions_;  // Of the tensors, and then of the parameters.
};

// It sticks at 2^31, which is beyond any region.
uint32_t product_of(const uint32_t* sizes, uint32_t count, uint32_t factor = 1);

}  // namespace staffa::dsp
