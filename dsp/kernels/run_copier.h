// Copies evenly spaced runs of bytes. Copy, Pad and MaxPool are built on it.
#pragma once

#include "kernels/hvx.h"

namespace staffa::dsp {

void copy_bytes(uint8_t* to, const uint8_t* from, uint32_t count);
void copy_vectors(uint8_t* to, uint32_t to_stride, const uint8_t* from, uint32_t from_stride, uint32_t count);
// With the two bytes of `pair` in turn.
void fill_bytes(uint8_t* to, uint16_t pair, uint32_t count);

// A Copy with `transposes` set.
void transpose(const Copy& copy, const Worker& worker);

class RunCopier {
 public:
  // Runs of `run` bytes, whose starts lie the two strides apart. They do not overlap in the output.
  RunCopier(uint32_t run, uint32_t from_stride, uint32_t to_stride);

  void operator()(uint8_t* to, const uint8_t* from, uint32_t count) const;

 private:
  void permute(uint8_t* to, const uint8_t* from, uint32_t count) const;
  void rotate_runs(uint8_t* to, const uint8_t* from, uint32_t count) const;
  void copy_short_runs(uint8_t* to, const uint8_t* from, uint32_t count) const;

  // For short strides: the source of each byte of an output vector, or kUnwritten.
  static constexpr uint8_t kUnwritten = 0xFF;
  Vector sources_{};
  uint32_t runs_per_vector_ = 0;
  uint32_t run_;
  uint32_t from_stride_;
  uint32_t to_stride_;
  bool may_rotate_;
};

}  // namespace staffa::dsp
