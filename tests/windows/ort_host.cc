// Runs a model in ONNX Runtime's own DLL, on Staffa's provider alone. It has no manifest, so its code page is
// not UTF-8. All of its files are in the working folder: the input is x.raw, and the output goes to y.raw.
//
// Usage: ort_host ONNXRUNTIME.DLL PLUG_IN MODEL [CONTEXT_MODEL_TO_WRITE]
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>
#include <windows.h>

#include <filesystem>
#include <fstream>
#include <iostream>

namespace {

namespace fs = std::filesystem;

void load_onnx_runtime(const fs::path& path) {
  HMODULE library = LoadLibraryW(path.c_str());
  void* entry = reinterpret_cast<void*>(GetProcAddress(library, "OrtGetApiBase"));
  if (entry == nullptr) throw std::runtime_error("ONNX Runtime does not load");
  Ort::InitApi(reinterpret_cast<decltype(&OrtGetApiBase)>(entry)()->GetApi(ORT_API_VERSION));
}

void run_once(Ort::Session& session) {
  const std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  Ort::Value x =
      Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
  std::ifstream("x.raw", std::ios::binary)
      .read(x.GetTensorMutableData<char>(), static_cast<std::streamsize>(x.GetTensorSizeInBytes()));
  const std::string input = session.GetInputNames().at(0);
  const std::string output = session.GetOutputNames().at(0);
  const char* input_name = input.c_str();
  const char* output_name = output.c_str();
  const std::vector<Ort::Value> y = session.Run(Ort::RunOptions(), &input_name, &x, 1, &output_name, 1);
  std::ofstream("y.raw", std::ios::binary)
      .write(y[0].GetTensorData<char>(), static_cast<std::streamsize>(y[0].GetTensorSizeInBytes()));
}

}  // namespace

int main(int count, char** words) try {
  constexpr const char* kProvider = "StaffaExecutionProvider";
  load_onnx_runtime(fs::absolute(words[1]));
  Ort::Env environment;
  environment.RegisterExecutionProviderLibrary(kProvider, fs::absolute(words[2]));
  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices, [](Ort::ConstEpDevice device) { return device.EpName() != std::string(kProvider); });
  Ort::SessionOptions options;
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  if (count > 4) {
    options.AddConfigEntry("ep.context_enable", "1");
    options.AddConfigEntry("ep.context_embed_mode", "0");
    options.AddConfigEntry("ep.context_file_path", words[4]);
  }
  options.AppendExecutionProvider_V2(environment, devices,
                                     std::unordered_map<std::string, std::string>{{"runtime", "cpu"}});
  Ort::Session session(environment, fs::absolute(words[3]).c_str(), options);
  run_once(session);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
