// SNPE's input list: a line for each inference, after lines that may choose outputs.
#pragma once

#include "samples.h"

namespace staffa::cli {

class InputList {
 public:
  explicit InputList(std::filesystem::path path);

  // Each is named after its line.
  std::vector<Sample> samples(Ports inputs) const;

  std::vector<std::string> output_layers;   // From a line that starts with '#'.
  std::vector<std::string> output_tensors;  // From one that starts with '%'.
  std::vector<std::string> output_lines;    // Where those lines are.

 private:
  std::string place_of(size_t line) const;

  std::filesystem::path path_;
  std::vector<std::string> lines_;
};

}  // namespace staffa::cli
