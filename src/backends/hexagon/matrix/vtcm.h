// Shares out VTCM in a program that uses the matrix unit.
#pragma once

#include "backends/hexagon/matrix/tiles.h"

namespace staffa::hexagon {

// The sizes of its areas. What they leave over is for Region::kFast.
struct VtcmShares {
  explicit VtcmShares(const Target& target);

  int64_t page;
  int64_t operands;  // For pieces of a tensor that the unit cannot read where it lies. It is in one page.
  int64_t tensors;
  int64_t weights;
  int64_t results;  // For what the unit stores that HVX has to finish.
};

class Vtcm {
 public:
  // Memory for a few commands, handed out in a circle. Commands that use the same bytes never overlap, so
  // pieces of up to half of it let one be filled while another is used.
  class Ring {
   public:
    Ring(int64_t start, int64_t capacity) : start_(start), capacity_(capacity) {}

    int64_t capacity() const { return capacity_; }
    dsp::Ref take(int64_t bytes);

   private:
    friend Vtcm;

    int64_t start_;
    int64_t capacity_;
    int64_t next_ = 0;
    int64_t used_ = 0;
  };

  Vtcm(ProgramBuilder& builder, const VtcmShares& shares);

  // Nothing if there is no room from now until `last_step`.
  std::optional<dsp::Ref> place_tensor(int64_t bytes, int64_t last_step);
  // For a program that has one tensor there at a time.
  dsp::Ref take_all_tensors(int64_t bytes);
  bool is_in_one_page(dsp::Ref start, int64_t bytes) const {
    return start.offset / page_ == (start.offset + bytes - 1) / page_;
  }

  // Closes the gaps that the program never used, and has it ask for the rest.
  void finish(Program& program) const;

  Ring operands;
  Ring weights;
  Ring results;

 private:
  struct Block {
    int64_t bytes;
    int64_t last_step;
  };

  ProgramBuilder& builder_;
  Target target_;
  int64_t page_;
  Ring tensors_;                    // Only its bounds count.
  std::map<int64_t, Block> alive_;  // By offset.
};

}  // namespace staffa::hexagon
