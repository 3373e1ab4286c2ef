// The files beside a model that hold its weights. A model may not reach outside its own folder.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "base/bytes.h"

namespace staffa::onnx {

class ExternalData {
 public:
  // `model` is the model's own path; it is empty when the model came as bytes.
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  // `entries` are a tensor's "location", "offset" and "length". Each file is mapped once.
  SharedBytes read(const std::map<std::string, std::string>& entries, int64_t size);

 private:
  std::filesystem::path resolve(const std::string& location) const;

  std::filesystem::path model_;
  std::map<std::string, SharedBytes> files_;
};

}  // namespace staffa::onnx
