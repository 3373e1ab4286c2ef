// Staffa's C handles, and its names for SNPE's choices.
#pragma once

#include <mutex>

#include "DlSystem/DlError.hpp"
#include "DlSystem/RuntimeList.hpp"

namespace zdl {
namespace detail {

struct Release {
  void operator()(staffa_builder* builder) const { staffa_builder_release(builder); }
  void operator()(staffa_model* model) const { staffa_model_release(model); }
  void operator()(staffa_session* session) const { staffa_session_release(session); }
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

// The registration libraries that addOpPackage was given. Every later network gets them.
struct Packages {
  static Packages& all() {
    static Packages packages;
    return packages;
  }

  std::mutex mutex;
  DlSystem::StringList paths;
};

// Null on failure, with the cause in `status`.
inline Owned<staffa_model> open_model(const std::vector<uint8_t>& bytes, const DlSystem::StringList& outputs,
                                      staffa_status& status) {
  const std::lock_guard<std::mutex> lock(Packages::all().mutex);
  staffa_open_options options = defaults<staffa_open_options>();
  options.outputs = outputs.begin();
  options.output_count = outputs.size();
  options.udo_libraries = Packages::all().paths.begin();
  options.udo_library_count = Packages::all().paths.size();
  staffa_model* model = nullptr;
  status = staffa_model_open_bytes(bytes.data(), bytes.size(), &options, &model);
  succeeds(status);
  return Owned<staffa_model>(model);
}

inline Owned<staffa_session> open_session(const staffa_model* model, const staffa_session_options& options) {
  staffa_session* session = nullptr;
  succeeds(staffa_session_create(model, &options, &session));
  return Owned<staffa_session>(session);
}

inline Owned<staffa_builder> make_builder() {
  staffa_builder* builder = nullptr;
  succeeds(staffa_builder_create(17, &builder));
  return Owned<staffa_builder>(builder);
}

inline const staffa_metadata* find_metadata(const staffa_model_info& info, const std::string& key) {
  for (size_t i = 0; i < info.metadata_count; ++i) {
    if (key == info.metadata[i]->key) return info.metadata[i];
  }
  return nullptr;
}

}  // namespace detail
}  // namespace zdl
