// What snpe-onnx-to-dlc and qairt-converter share. They differ in their flags' names and in their layouts.
#pragma once

#include "arguments.h"
#include "options.h"
#include "staffa/staffa.hpp"

namespace staffa::snpe {

// The name that a converter gives each of these flags.
struct ConverterNames {
  std::string_view shape;
  std::string_view batch;
  std::string_view symbol;
  std::string_view output;
  std::string_view element_type;
  std::string_view colours;
  std::string_view signature;
  std::string_view version;
};

class Conversion {
 public:
  // Opens the source model, checks what the flags say of its inputs, and fixes their shapes.
  Conversion(const Arguments& arguments, const ConverterNames& names);

  Model& model() { return model_; }
  // Keeps --quantization_overrides in the model, for the quantiser.
  void store_overrides();
  void finish();

 private:
  const Arguments& arguments_;
  ConverterNames names_;
  Options options_;
  Model model_;
};

std::vector<std::string> port_names(const Model& model);

// Adds the flags that both converters spell alike.
std::vector<Flag> with_converter_flags(std::vector<Flag> flags);

}  // namespace staffa::snpe
