// The one prefetch with which a worker starts a command, unless the kernel has prefetches of its own. It is
// chosen from the command's footprint when the program loads.
#pragma once

#include "kernels/kernels.h"

namespace staffa::dsp {

struct FirstFetch {
  // `before` is the command that runs before it, or null.
  static FirstFetch of(const Command& command, const Command* before, uint32_t workers);

  void operator()(const Worker& worker) const {
    if (bytes == 0) return;
    const uint32_t offset = least(worker.index * pitch, last);
    fetch(worker.at(start) + offset, least(bytes, last + 1 - offset));
  }

  Ref start;
  uint32_t bytes;  // For each worker.
  uint32_t pitch;  // From one worker's to the next's.
  uint32_t last;   // The offset of the last byte that any may fetch.
};

}  // namespace staffa::dsp
