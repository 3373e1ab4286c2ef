// What the whole plug-in shares: ONNX Runtime's API, which it links no library for, and errors and logs.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <filesystem>
#include <sstream>

#include "staffa/staffa.hpp"

namespace staffa::ort {

constexpr const char* kProviderName = "StaffaExecutionProvider";

template <typename... Pieces>
std::string concat(const Pieces&... pieces) {
  std::ostringstream out;
  (out << ... << pieces);
  return out.str();
}

template <typename... Pieces>
[[noreturn]] void fail(staffa_status status, const Pieces&... pieces) {
  throw Exception(status, concat(pieces...));
}

// Both APIs have UTF-8, and on Windows a path would take a plain string to be in the program's code page.
inline std::filesystem::path path_from(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}
inline std::string text_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

// Every function that ONNX Runtime calls runs its work in this, so that no exception reaches the host.
template <typename Work>
OrtStatus* guarded(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Exception& error) {
    const bool is_argument = error.status() == STAFFA_INVALID_ARGUMENT;
    // On ORT_EP_FAIL, ONNX Runtime's Python would run the model again on its own CPU provider, unasked.
    return Ort::GetApi().CreateStatus(
        is_argument ? ORT_INVALID_ARGUMENT
                    : (error.status() == STAFFA_INVALID_MODEL ? ORT_INVALID_GRAPH : ORT_FAIL),
        error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  } catch (...) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, "Staffa met an unknown exception");
  }
}

inline void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) {
  const Ort::Status ignored(
      Ort::GetApi().Logger_LogMessage(logger, level, message.c_str(), ORT_TSTR("staffa"), 0, ""));
}

}  // namespace staffa::ort
