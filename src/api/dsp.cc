#include "api/boundary.h"
#include "backends/hexagon/connection.h"

using namespace staffa;
using namespace staffa::c_api;

struct staffa_dsp {
  std::shared_ptr<hexagon::Connection> connection = hexagon::Connection::acquire();
  std::string skel = connection->skel();
  staffa_dsp_info info{.architecture = connection->architecture(),
                       .hvx_units = static_cast<int32_t>(connection->workers()),
                       .vtcm_bytes = connection->vtcm_bytes(),
                       .mappable_bytes = connection->mappable_bytes(),
                       .is_emulated = connection->rpc().is_emulated(),
                       .skel = skel.c_str()};
};

staffa_status staffa_dsp_open(staffa_dsp** dsp) {
  return guarded([&] {
    staffa_dsp*& made = result(dsp, "dsp");
    made = new staffa_dsp;
  });
}

const staffa_dsp_info* staffa_dsp_get_info(const staffa_dsp* dsp) {
  return dsp != nullptr ? &dsp->info : nullptr;
}

void staffa_dsp_release(staffa_dsp* dsp) { delete dsp; }
