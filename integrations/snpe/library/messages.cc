#include "messages.h"

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

#include "DlSystem/DlEnums.h"
#include "boundary.h"

namespace staffa::snpe_library {
namespace {

// Arrays need no memory when that has run out, and still exist while static destructors run.
thread_local uint32_t error_code_of_thread = 0;
thread_local char error_of_thread[4096];
thread_local char notes_of_thread[4096];

struct Logging {
  static constexpr int kOff = -1;

  static Logging& all() {
    static Logging& logging = *new Logging;
    return logging;
  }

  std::mutex mutex;
  int level = kOff;
  std::ofstream file;
};

void log_message(int level, const char* kind, const char* text) {
  Logging& logging = Logging::all();
  const std::lock_guard lock(logging.mutex);
  if (logging.level < level || *text == '\0') return;
  std::fprintf(stderr, "staffa: %s: %s\n", kind, text);
  if (logging.file.is_open()) logging.file << kind << ": " << text << '\n' << std::flush;
}

void check_log_level(int level) {
  if (level < SNPE_LOG_LEVEL_FATAL || level > SNPE_LOG_LEVEL_VERBOSE)
    refuse(Code::SNPE_CONFIG_INVALID_PARAM, "there is no log level " + std::to_string(level));
}

std::ofstream open_log_file(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  std::ofstream file(folder / "SNPE.log", std::ios::app);
  if (!file) refuse(Code::SNPE_CONFIG_MISSING_FILE, "cannot write SNPE.log in '" + folder.string() + "'");
  return file;
}

}  // namespace

void set_error(uint32_t code, const char* cause) noexcept {
  error_code_of_thread = code;
  std::snprintf(error_of_thread, sizeof error_of_thread, "%s", cause);
  log_message(SNPE_LOG_LEVEL_ERROR, "error", cause);
}

uint32_t last_error_code() noexcept { return error_code_of_thread; }
const char* last_error() noexcept { return error_of_thread; }

void set_notes(const char* notes) noexcept {
  std::snprintf(notes_of_thread, sizeof notes_of_thread, "%s", notes);
  log_message(SNPE_LOG_LEVEL_WARN, "note", notes);
}

const char* last_notes() noexcept { return notes_of_thread; }

bool start_logging(int level, const char* folder) noexcept {
  return guarded([&] {
    check_log_level(level);
    std::ofstream file;
    if (folder != nullptr) file = open_log_file(*folder != '\0' ? folder : "Log");
    Logging& logging = Logging::all();
    const std::lock_guard lock(logging.mutex);
    logging.level = level;
    logging.file = std::move(file);
    return true;
  });
}

bool set_log_level(int level) noexcept {
  return guarded([&] {
    check_log_level(level);
    Logging& logging = Logging::all();
    if (const std::lock_guard lock(logging.mutex); logging.level != Logging::kOff) {
      logging.level = level;
      return true;
    }
    refuse(Code::SNPE_CONFIG_MISSING_PARAM, "logging has not been initialised");
  });
}

bool stop_logging() noexcept {
  Logging& logging = Logging::all();
  const std::lock_guard lock(logging.mutex);
  logging.level = Logging::kOff;
  logging.file.close();
  return true;
}

}  // namespace staffa::snpe_library

using namespace staffa::snpe_library;

Snpe_ErrorCode_t Snpe_ErrorCode_getLastErrorCode() {
  return static_cast<Snpe_ErrorCode_t>(last_error_code());
}
void Snpe_ErrorCode_clearLastErrorCode() { set_error(SNPE_SUCCESS, ""); }
const char* Snpe_ErrorCode_GetLastErrorString() { return last_error(); }
const char* Snpe_ErrorCode_getLastInfoString() { return last_notes(); }
uint32_t Snpe_ErrorCode_enumToUInt32(Snpe_ErrorCode_t code) { return code; }
