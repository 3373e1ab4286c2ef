// The functions of staffa/mnn.h.
#include <mutex>

#include "backend.h"
#include "staffa/mnn.h"
#include "staffa_runner.h"

namespace staffa::mnn {
namespace {

thread_local std::string last_error;

// MNN has no way to pass a backend's message on, so a wrong list is best found here.
void require_runtimes() {
  const Model model =
      Builder(17).input("x", STAFFA_FLOAT32, {1}).node("Relu", {"x"}, {"y"}).output("y").finish();
  try {
    const Session session(model, {.runtimes = chosen_runtimes(), .threads = 1});
  } catch (const Exception& error) {
    throw Exception(error.status(), "with STAFFA_RUNTIME as '" + chosen_runtimes() + "', " + error.what());
  }
}

void register_with(const char* library) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  find_host(library);
  const void* present = host().get_creator(ForwardType::kHexagon);
  if (present == runtime_creator()) return;
  require_runtimes();
  if (present != nullptr || !host().insert_creator(ForwardType::kHexagon, runtime_creator(), false)) {
    throw Exception(STAFFA_UNSUPPORTED,
                    "this MNN already has a backend for MNN_FORWARD_HEXAGON; build it with MNN_HEXAGON=OFF");
  }
}

}  // namespace
}  // namespace staffa::mnn

staffa_status staffa_mnn_register(const char* library) {
  try {
    staffa::mnn::register_with(library);
    return STAFFA_OK;
  } catch (const staffa::Exception& error) {
    staffa::mnn::last_error = error.what();
    return error.status();
  } catch (const std::exception& error) {
    staffa::mnn::last_error = error.what();
    return STAFFA_INTERNAL_ERROR;
  }
}

const char* staffa_mnn_last_error() { return staffa::mnn::last_error.c_str(); }
int64_t staffa_mnn_calls() { return staffa::mnn::pieces_run; }
int64_t staffa_mnn_dsp_calls() { return staffa::mnn::dsp_calls_made; }
