// Names what a photo shows, through ONNX Runtime and Staffa's plug-in. The model is one that `staffa wrap`
// wrote.
//
// Usage: inception_v3 PLUG_IN MODEL PHOTO LABELS RUNTIME
#include <onnxruntime_cxx_api.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <numeric>
#include <sstream>

namespace {

constexpr const char* kProvider = "StaffaExecutionProvider";

Ort::Session open_session(Ort::Env& environment, const char* plug_in, const char* model,
                          const char* runtime) {
  environment.RegisterExecutionProviderLibrary(kProvider, std::filesystem::absolute(plug_in));
  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices, [](Ort::ConstEpDevice device) { return device.EpName() != std::string(kProvider); });
  const std::unordered_map<std::string, std::string> settings = {{"runtime", runtime},
                                                                 {"buffer_type", "FLOAT"}};
  Ort::SessionOptions options;
  options.AppendExecutionProvider_V2(environment, devices, settings);
  return {environment, model, options};
}

// One of the entries in which `staffa wrap` says how to prepare a picture.
std::istringstream stated(const Ort::Session& session, const std::string& what) {
  const std::string key = "staffa." + what + "." + session.GetInputNames().at(0);
  const Ort::AllocatorWithDefaultOptions allocator;
  const auto value = session.GetModelMetadata().LookupCustomMetadataMapAllocated(key.c_str(), allocator);
  if (value == nullptr)
    throw std::runtime_error("the model has no " + key + "; convert it with --mean and --std, and wrap it");
  return std::istringstream(value.get());
}

// The photo's central square, as RGB.
std::vector<uint8_t> read_photo(const char* path, int width, int height) {
  int columns = 0;
  int rows = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> photo(stbi_load(path, &columns, &rows, nullptr, 3),
                                                        stbi_image_free);
  if (photo == nullptr) throw std::runtime_error(std::string(path) + ": " + stbi_failure_reason());
  const int side = std::min(columns, rows);
  const ptrdiff_t corner = ptrdiff_t{rows - side} / 2 * columns + (columns - side) / 2;
  std::vector<uint8_t> pixels(size_t{3} * width * height);
  stbir_resize_uint8(photo.get() + 3 * corner, side, side, 3 * columns, pixels.data(), width, height, 0, 3);
  return pixels;
}

Ort::Value make_input(const Ort::Session& session, const char* photo) {
  if (stated(session, "layout").str() != "nchw" || stated(session, "channels").str() != "rgb")
    throw std::runtime_error("this example prepares only planes of red, green and blue");
  const std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  const Ort::AllocatorWithDefaultOptions allocator;
  Ort::Value input = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
  if (shape.at(1) != 3) throw std::runtime_error("the model's input does not have three channels");
  const std::vector<uint8_t> pixels =
      read_photo(photo, static_cast<int>(shape.at(3)), static_cast<int>(shape.at(2)));
  std::istringstream means = stated(session, "mean");
  std::istringstream deviations = stated(session, "std");
  auto* next = input.GetTensorMutableData<float>();
  for (size_t channel = 0; channel < 3; ++channel) {
    float mean = 0;
    float deviation = 1;
    means >> mean;
    deviations >> deviation;
    for (size_t i = channel; i < pixels.size(); i += 3)
      *next++ = (static_cast<float>(pixels[i]) - mean) / deviation;
  }
  return input;
}

void print_top(const Ort::Value& output, const char* path) {
  std::vector<std::string> labels;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) labels.push_back(line.substr(0, line.find('\r')));
  std::vector<size_t> order(output.GetTensorTypeAndShapeInfo().GetElementCount());
  if (labels.size() < order.size())
    throw std::runtime_error(std::string(path) + ": has fewer lines than the model has classes");
  std::iota(order.begin(), order.end(), 0);
  const auto* scores = output.GetTensorData<float>();
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return scores[i]; });
  order.resize(std::min<size_t>(order.size(), 5));
  for (const size_t i : order) std::printf("%8.3f  %s\n", scores[i], labels[i].c_str());
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 6) throw std::runtime_error("usage: inception_v3 PLUG_IN MODEL PHOTO LABELS RUNTIME");
  Ort::Env environment;
  Ort::Session session = open_session(environment, arguments[1], arguments[2], arguments[5]);
  const Ort::Value input = make_input(session, arguments[3]);
  Ort::IoBinding binding(session);
  binding.BindInput(session.GetInputNames().at(0).c_str(), input);
  binding.BindOutput(session.GetOutputNames().at(0).c_str(), input.GetTensorMemoryInfo());
  session.Run(Ort::RunOptions(), binding);
  print_top(binding.GetOutputValues().at(0), arguments[4]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
