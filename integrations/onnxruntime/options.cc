#include "options.h"

#include <onnxruntime_session_options_config_keys.h>

#include <algorithm>
#include <charconv>

namespace staffa::ort {
namespace {

std::string upper_case(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

int count_in(const std::string& key, const std::string& value) {
  int number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || end != value.data() + value.size())
    fail(STAFFA_INVALID_ARGUMENT, "the option '", key, "' is a number, not '", value, "'");
  return number;
}

// The library checks the names of runtimes, buffer types, priorities and profiles.
void set_option(Options& options, const std::string& key, const std::string& value) {
  if (key == "runtime") {
    options.session.runtimes = value;
  } else if (key == "buffer_type") {
    options.buffer_type = value;
  } else if (key == "priority") {
    options.session.priority = value;
  } else if (key == "enable_init_cache") {
    // What is slow to make, the GPU's kernels, is always cached.
    if (value != "0" && value != "1")
      fail(STAFFA_INVALID_ARGUMENT, "the option '", key, "' is 0 or 1, not '", value, "'");
  } else if (key == "threads") {
    options.session.threads = count_in(key, value);
  } else if (key == "timeout_ms") {
    options.session.timeout_ms = count_in(key, value);
  } else if (key == "performance_profile") {
    options.session.performance_profile = value;
  } else if (key == "cache_folder") {
    options.session.cache_folder = value;
  } else if (key == "udo") {
    std::istringstream paths(value);
    for (std::string path; std::getline(paths, path, ',');) options.udo_libraries.push_back(path);
  } else {
    fail(STAFFA_INVALID_ARGUMENT, kProviderName, " has no option '", key,
         "'; its options are runtime, buffer_type, priority, enable_init_cache, threads, "
         "performance_profile, cache_folder, timeout_ms and udo");
  }
}

}  // namespace

Options Options::read(const OrtSessionOptions* settings) {
  constexpr std::string_view kPrefix = "ep.staffaexecutionprovider.";
  OrtKeyValuePairs* pairs = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(settings, &pairs));
  Options options;
  for (const auto& [key, value] : Ort::KeyValuePairs(pairs).GetKeyValuePairs()) {
    if (key.starts_with(kPrefix)) set_option(options, key.substr(kPrefix.size()), value);
    if (key == kOrtSessionOptionEpContextEnable) options.writes_context = value == "1";
    if (key == kOrtSessionOptionEpContextEmbedMode) options.embeds_context = value == "1";
    if (key == kOrtSessionOptionEpContextFilePath) options.context_path = path_from(value);
  }
  return options;
}

bool Options::lists_cpu() const {
  std::istringstream names(upper_case(session.runtimes));
  for (std::string name; std::getline(names >> std::ws, name, ',');) {
    if (name.starts_with("CPU") || name.starts_with("REFERENCE")) return true;
  }
  return false;
}

std::string Options::buffer_type_for(const std::string& written) const {
  const std::string chosen = upper_case(buffer_type);
  const bool is_real = chosen == "FLOAT" || chosen == "ITENSOR";
  if (!written.empty() && !is_real && chosen != upper_case(written)) {
    fail(STAFFA_INVALID_ARGUMENT, "the model was wrapped with the buffer type ", written,
         ", and the option is ", buffer_type);
  }
  return written.empty() ? buffer_type : written;
}

}  // namespace staffa::ort
