// What snpe-dlc-quantize and qairt-quantizer share. They differ in when they apply stated encodings.
#pragma once

#include "arguments.h"
#include "options.h"
#include "staffa/staffa.hpp"

namespace staffa::snpe {

class Quantization {
 public:
  // Checks the flags, and opens the model. `shape_advice` is the command that would fix an open shape.
  Quantization(const Arguments& arguments, std::string_view shape_advice);

  bool is_quantized() const { return model_.info().is_quantized != 0; }
  // The encodings that were given at conversion.
  std::optional<std::string> overrides() const;

  // Each of these writes the file.
  void calibrate(std::optional<std::string> encodings);
  void keep_own_encodings();

 private:
  const Arguments& arguments_;
  QuantizeOptions settings_;
  Options options_;
  Model model_;
};

// Adds the flags that both quantisers take.
std::vector<Flag> with_quantizer_flags(std::vector<Flag> flags);

}  // namespace staffa::snpe
