// Staffa's C handles, and its names for SNPE's choices.
#pragma once

#include "DlSystem/DlError.hpp"
#include "DlSystem/RuntimeList.hpp"

namespace zdl {
namespace detail {

struct Release {
  void operator()(staffa_model* model) const { library().model_release(model); }
  void operator()(staffa_session* session) const { library().session_release(session); }
};
template <typename Handle>
using Owned = std::unique_ptr<Handle, Release>;

template <typename Struct>
Struct defaults() {
  Struct value = Struct();
  value.struct_size = sizeof(Struct);
  return value;
}

// Staffa knows SNPE's names, in capitals.
inline std::string runtime_name(DlSystem::Runtime_t runtime) {
  std::string name = DlSystem::RuntimeList::runtimeToString(runtime);
  for (char& letter : name)
    letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  return name;
}

// These three give null on failure.
inline Owned<staffa_model> open_model(const std::vector<uint8_t>& bytes,
                                      const DlSystem::StringList& outputs) {
  return Owned<staffa_model>(
      library().open_model(bytes.data(), bytes.size(), outputs.begin(), outputs.size()));
}

inline Owned<staffa_session> open_session(const staffa_model* model, const staffa_session_options& options) {
  return Owned<staffa_session>(library().open_session(model, &options));
}

inline Owned<staffa_session> open_runtime(DlSystem::Runtime_t runtime) {
  return Owned<staffa_session>(library().open_runtime(runtime_name(runtime).c_str()));
}

inline const staffa_metadata* find_metadata(const staffa_model_info& info, const std::string& key) {
  for (size_t i = 0; i < info.metadata_count; ++i) {
    if (key == info.metadata[i]->key) return info.metadata[i];
  }
  return nullptr;
}

// Adds the tensors that a layer writes. False when the model has no such layer.
inline bool add_layer_outputs(const staffa_model* model, const char* layer, DlSystem::StringList& tensors) {
  for (size_t i = 0;; ++i) {
    const char* tensor = nullptr;
    if (!succeeds(library().model_get_layer_output(model, layer, i, &tensor))) return false;
    if (tensor == nullptr) return true;
    tensors.append(tensor);
  }
}

}  // namespace detail
}  // namespace zdl
