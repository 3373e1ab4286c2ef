#include "api/boundary.h"
#include "api/model_info.h"
#include "runtime/runtimes.h"

using namespace staffa;
using namespace staffa::c_api;

struct staffa_dsp {
  staffa_dsp() {
    for (const std::string& path : report.tried) tried.push_back(path.c_str());
    info.problem = report.failure ? report.failure->what() : nullptr;
    info.fastrpc = report.driver.c_str();
    info.is_emulated = report.is_emulated;
    info.architecture = report.architecture;
    info.hvx_units = report.vector_units;
    info.vtcm_bytes = report.fast_memory_bytes;
    info.mappable_bytes = report.mappable_bytes;
    info.skel = report.library.c_str();
    info.tried_count = tried.size();
    info.tried = tried.data();
    const DeviceReport::MatrixUnit& unit = report.matrix_unit;
    for (const auto& [name, is_right] : unit.forms) forms.add({name.c_str(), is_right});
    info.uses_matrix_unit = unit.is_used;
    info.matrix_unit = unit.state.c_str();
    info.vtcm_page_bytes = unit.page_bytes;
    info.matrix_form_count = forms.size();
    info.matrix_forms = forms.data();
  }

  DeviceReport report = dsp_device().examine();
  std::vector<const char*> tried;
  PointerList<staffa_matrix_form> forms;
  staffa_dsp_info info{};
};

staffa_status staffa_dsp_open(staffa_dsp** dsp) {
  return guarded([&] {
    staffa_dsp*& made = result(dsp, "dsp");
    auto examined = std::make_unique<staffa_dsp>();
    if (const std::optional<Error>& failure = examined->report.failure)
      fail(failure->status(), failure->what());
    made = examined.release();
  });
}

staffa_status staffa_dsp_examine(staffa_dsp** dsp) {
  return guarded([&] {
    staffa_dsp*& made = result(dsp, "dsp");
    made = new staffa_dsp;
  });
}

const staffa_dsp_info* staffa_dsp_get_info(const staffa_dsp* dsp) {
  return dsp != nullptr ? &dsp->info : nullptr;
}

void staffa_dsp_release(staffa_dsp* dsp) { delete dsp; }
