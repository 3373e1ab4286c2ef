#include "api/boundary.h"
#include "backends/hexagon/connection.h"
#include "backends/hexagon/skel_search.h"

using namespace staffa;
using namespace staffa::c_api;

struct staffa_dsp {
  staffa_dsp() {
    try {
      look();
    } catch (const Error& error) {
      failure = error;
      info.problem = failure->what();
    }
    for (const std::string& path : search.tried) tried.push_back(path.c_str());
    info.fastrpc = fastrpc.c_str();
    info.skel = search.found.c_str();
    info.tried_count = tried.size();
    info.tried = tried.data();
  }

  void look() {
    const hexagon::FastRpc rpc = hexagon::FastRpc::open();
    fastrpc = rpc.library;
    info.is_emulated = rpc.is_emulated();
    info.architecture = rpc.architecture();
    info.hvx_units = rpc.hvx_units();
    info.vtcm_bytes = rpc.vtcm_bytes();
    // Of its 32-bit addresses. Other projects report these figures.
    info.mappable_bytes = uint64_t{info.architecture >= 75 ? 3200U : 3000U} << 20;
    search = hexagon::SkelSearch::of(hexagon::skel_names(info.architecture));
    connection = hexagon::Connection::acquire();
    if (info.hvx_units == 0) info.hvx_units = static_cast<int32_t>(connection->workers());
    // A newer one may have been found, and refused.
    if (!search.found.ends_with(connection->skel())) {
      const hexagon::SkelSearch later = hexagon::SkelSearch::of({connection->skel()});
      search.tried.insert(search.tried.end(), later.tried.begin(), later.tried.end());
      search.found = later.found.empty() ? connection->skel() : later.found;
    }
  }

  std::shared_ptr<hexagon::Connection> connection;
  std::optional<Error> failure;
  std::string fastrpc;
  hexagon::SkelSearch search;
  std::vector<const char*> tried;
  staffa_dsp_info info{};
};

staffa_status staffa_dsp_open(staffa_dsp** dsp) {
  return guarded([&] {
    staffa_dsp*& made = result(dsp, "dsp");
    auto examined = std::make_unique<staffa_dsp>();
    if (const std::optional<Error>& failure = examined->failure) fail(failure->status(), failure->what());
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
