// SNPE's raw files: no header, and float32 unless they are native.
#pragma once

#include "arguments.h"
#include "samples.h"

namespace staffa::snpe {

// Binds raw files to a session's inputs, whose shapes are fixed. It keeps the memory of the last batch.
class RawInputs {
 public:
  // A native file holds the type of the session's port. For a quantised one that is float32, unless it
  // `takes_codes`.
  RawInputs(SessionRef session, bool are_native, bool takes_codes = false);

  // The first size of every input, if they agree on one; else 1.
  size_t batch() const { return batch_; }

  // A sample holds one item or a whole batch. It takes samples until the batch is full, fills the rest with
  // zeros, and drops those that it took. Gives the number of items.
  size_t bind(std::span<const Sample>& samples);
  void bind_zeros();

 private:
  // Gives how many items the file held.
  size_t append(const SampleFile& file, size_t items_before);
  void bind_arrays();

  SessionRef session_;
  bool are_native_;
  size_t batch_ = 1;
  std::vector<Array> arrays_;
};

// A different path for each output, none of which leaves its folder. As in SNPE, a '/' makes a folder.
std::vector<std::filesystem::path> raw_paths(Ports outputs);

}  // namespace staffa::snpe
