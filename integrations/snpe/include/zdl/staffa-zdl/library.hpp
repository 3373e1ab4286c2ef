// All that the C++ headers ask of libSNPE. They reach Staffa through it, since a linker that is given only
// -lSNPE does not look in libstaffa. It also holds the state that they share with the C interface.
#pragma once

#include "DlSystem/SnpeApiExportDefine.h"
#include "staffa-zdl/c_api.hpp"
#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace detail {

// Only C's types cross it, and nothing throws. Applications hold its layout, so it grows at the end.
struct Library {
  decltype(&staffa_last_error) last_error;
  decltype(&staffa_version) version;
  decltype(&staffa_type_name) type_name;
  decltype(&staffa_model_release) model_release;
  decltype(&staffa_model_get_info) model_get_info;
  decltype(&staffa_model_get_layer_output) model_get_layer_output;
  decltype(&staffa_model_set_input_shapes) model_set_input_shapes;
  decltype(&staffa_model_put_channels_last) model_put_channels_last;
  decltype(&staffa_session_release) session_release;
  decltype(&staffa_session_get_info) session_get_info;
  decltype(&staffa_session_get_notes) session_get_notes;
  decltype(&staffa_session_get_hardware) session_get_hardware;
  decltype(&staffa_session_bind_input) session_bind_input;
  decltype(&staffa_session_bind_output) session_bind_output;
  decltype(&staffa_session_prepare) session_prepare;
  decltype(&staffa_session_run) session_run;
  decltype(&staffa_session_get_output) session_get_output;
  decltype(&staffa_session_describe) session_describe;
  decltype(&staffa_session_profile) session_profile;

  // The last error and the last build's notes, of this thread.
  void (*set_error)(uint32_t code, const char* cause);
  uint32_t (*error_code)();
  const char* (*error)();
  void (*set_notes)(const char* notes);
  const char* (*notes)();

  // The rest leave the cause of a failure as the last error.
  bool (*start_logging)(int level, const char* folder);  // The folder may be null.
  bool (*set_log_level)(int level);
  bool (*stop_logging)();
  bool (*add_package)(const char* path);
  bool (*set_cache_folder)(const char* folder);
  // These two apply the packages and the cache folder.
  staffa_model* (*open_model)(const void* bytes, size_t size, const char* const* outputs, size_t count);
  staffa_session* (*open_session)(const staffa_model* model, const staffa_session_options* options);
  // A session that computes nothing.
  staffa_session* (*open_runtime)(const char* name);
  // Makes the folder, and chooses the N below `count` of NAME_N.log: the first unused, or else the oldest.
  bool (*choose_log_number)(const char* folder, const char* name, uint32_t count, uint32_t* number);
};

SNPE_API const Library* StaffaSnpe_GetLibrary();

inline const Library& library() { return *StaffaSnpe_GetLibrary(); }

}  // namespace detail
}  // namespace zdl
