// The table that the C++ headers call. staffa-zdl/library.hpp describes it.
#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "boundary.h"
#include "messages.h"
#include "staffa-zdl/interface.hpp"
#include "staffa/staffa.h"

namespace staffa::snpe_library {
namespace {

namespace fs = std::filesystem;
using zdl::detail::defaults;
using zdl::detail::succeeds;

// What every later network gets.
struct Settings {
  zdl::DlSystem::StringList packages;
  std::string cache_folder;
};

struct SharedSettings : Settings {
  static SharedSettings& all() {
    static SharedSettings& settings = *new SharedSettings;
    return settings;
  }

  std::mutex mutex;
};

Settings current_settings() {
  SharedSettings& settings = SharedSettings::all();
  const std::lock_guard lock(settings.mutex);
  return settings;
}

auto make_builder() {
  staffa_builder* builder = nullptr;
  require(succeeds(staffa_builder_create(17, &builder)));
  return std::unique_ptr<staffa_builder, decltype(&staffa_builder_release)>(builder, staffa_builder_release);
}

bool add_package(const char* path) {
  return guarded([&] {
    require(succeeds(staffa_builder_add_udo_library(make_builder().get(), required(path, "package's path"))));
    SharedSettings& settings = SharedSettings::all();
    const std::lock_guard lock(settings.mutex);
    if (std::count(settings.packages.begin(), settings.packages.end(), std::string(path)) == 0)
      settings.packages.append(path);
    return true;
  });
}

bool set_cache_folder(const char* folder) {
  return guarded([&] {
    SharedSettings& settings = SharedSettings::all();
    const std::lock_guard lock(settings.mutex);
    settings.cache_folder = required(folder, "storage location");
    return true;
  });
}

staffa_model* open_model(const void* bytes, size_t size, const char* const* outputs, size_t count) {
  return guarded([&] {
    const Settings settings = current_settings();
    auto options = defaults<staffa_open_options>();
    options.outputs = outputs;
    options.output_count = count;
    options.udo_libraries = settings.packages.begin();
    options.udo_library_count = settings.packages.size();
    staffa_model* model = nullptr;
    require(succeeds(staffa_model_open_bytes(bytes, size, &options, &model)));
    return model;
  });
}

staffa_session* open_session(const staffa_model* model, const staffa_session_options* given) {
  return guarded([&] {
    const Settings settings = current_settings();
    // The application may have been compiled when the struct was shorter.
    auto options = defaults<staffa_session_options>();
    std::memcpy(&options, given, std::min(given->struct_size, sizeof options));
    options.struct_size = sizeof options;
    if (!settings.cache_folder.empty()) options.cache_folder = settings.cache_folder.c_str();
    staffa_session* session = nullptr;
    require(succeeds(staffa_session_create(model, &options, &session)));
    return session;
  });
}

staffa_session* open_runtime(const char* name) {
  return guarded([&] {
    const auto builder = make_builder();
    staffa_model* model = nullptr;
    require(succeeds(staffa_builder_add_input(builder.get(), "x", STAFFA_FLOAT32, 0, nullptr)) &&
            succeeds(staffa_builder_add_output(builder.get(), "x")) &&
            succeeds(staffa_builder_finish(builder.get(), &model)));
    const zdl::detail::Owned<staffa_model> owner(model);
    auto options = defaults<staffa_session_options>();
    options.runtimes = name;
    options.threads = 1;
    staffa_session* session = open_session(model, &options);
    if (session != nullptr) set_notes(staffa_session_get_notes(session));
    return session;
  });
}

bool choose_log_number(const char* folder, const char* name, uint32_t count, uint32_t* number) {
  return guarded([&] {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) {
      refuse(Code::SNPE_DLSYSTEM_DIAGLOG_FAILURE,
             std::string("the diagnostic log: cannot make the folder '") + folder + "': " + error.message());
    }
    // The time of a missing file is the earliest that there is.
    auto oldest = fs::file_time_type::max();
    for (uint32_t i = 0; i < count && !error; ++i) {
      const auto time =
          fs::last_write_time(fs::path(folder) / (name + ("_" + std::to_string(i) + ".log")), error);
      if (time < oldest) *number = i;
      oldest = std::min(oldest, time);
    }
    return true;
  });
}

}  // namespace
}  // namespace staffa::snpe_library

const zdl::detail::Library* zdl::detail::StaffaSnpe_GetLibrary() {
  namespace own = staffa::snpe_library;
  static const Library kLibrary = {
      .last_error = staffa_last_error,
      .version = staffa_version,
      .type_name = staffa_type_name,
      .model_release = staffa_model_release,
      .model_get_info = staffa_model_get_info,
      .model_get_layer_output = staffa_model_get_layer_output,
      .model_set_input_shapes = staffa_model_set_input_shapes,
      .model_put_channels_last = staffa_model_put_channels_last,
      .session_release = staffa_session_release,
      .session_get_info = staffa_session_get_info,
      .session_get_notes = staffa_session_get_notes,
      .session_get_hardware = staffa_session_get_hardware,
      .session_bind_input = staffa_session_bind_input,
      .session_bind_output = staffa_session_bind_output,
      .session_prepare = staffa_session_prepare,
      .session_run = staffa_session_run,
      .session_get_output = staffa_session_get_output,
      .session_describe = staffa_session_describe,
      .session_profile = staffa_session_profile,
      .set_error = own::set_error,
      .error_code = own::last_error_code,
      .error = own::last_error,
      .set_notes = own::set_notes,
      .notes = own::last_notes,
      .start_logging = own::start_logging,
      .set_log_level = own::set_log_level,
      .stop_logging = own::stop_logging,
      .add_package = own::add_package,
      .set_cache_folder = own::set_cache_folder,
      .open_model = own::open_model,
      .open_session = own::open_session,
      .open_runtime = own::open_runtime,
      .choose_log_number = own::choose_log_number,
  };
  return &kLibrary;
}
