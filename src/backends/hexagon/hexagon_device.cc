#include "backends/hexagon/hexagon_device.h"

#include "backends/hexagon/resident_buffer.h"
#include "backends/hexagon/skel_search.h"
#include "backends/hexagon/user_buffer.h"
#include "base/paths.h"

namespace staffa {
namespace {

void look_at_dsp(DeviceReport& report) {
  const hexagon::FastRpc rpc = hexagon::FastRpc::open();
  report.driver = text_of(rpc.library);
  report.is_emulated = rpc.is_emulated();
  report.architecture = rpc.architecture();
  report.vector_units = rpc.hvx_units();
  report.fast_memory_bytes = rpc.vtcm_bytes();
  // Of its 32-bit addresses. Other projects report these figures.
  report.mappable_bytes = uint64_t{report.architecture >= 75 ? 3200U : 3000U} << 20;
  const auto search_for = [&](const std::vector<std::string>& names) {
    const hexagon::SkelSearch search = hexagon::SkelSearch::of(names);
    report.tried.insert(report.tried.end(), search.tried.begin(), search.tried.end());
    report.library = search.found;
  };
  search_for(hexagon::skel_names(report.architecture));
  std::shared_ptr<hexagon::Connection> connection = hexagon::Connection::acquire();
  report.matrix_unit = hexagon::Connection::try_matrix_unit(connection).report;
  report.keeps_open = connection;
  if (report.vector_units == 0) report.vector_units = static_cast<int>(connection->workers());
  // A newer one may have been found, and refused.
  if (!report.library.ends_with(connection->skel())) search_for({connection->skel()});
  if (report.library.empty()) report.library = connection->skel();
}

}  // namespace

DeviceReport HexagonDevice::examine() const {
  DeviceReport report;
  try {
    look_at_dsp(report);
  } catch (const Error& error) {
    report.failure = error;
  }
  return report;
}

std::unique_ptr<DeviceBuffer> HexagonDevice::allocate(size_t bytes) const {
  return std::make_unique<hexagon::UserBuffer>(bytes);
}

std::unique_ptr<DeviceBuffer> HexagonDevice::import(int descriptor, size_t bytes) const {
  return std::make_unique<hexagon::UserBuffer>(descriptor, bytes);
}

std::unique_ptr<DeviceBuffer> HexagonDevice::allocate_constant(
    int64_t bytes, const std::function<void(std::byte*)>& fill) const {
  return std::make_unique<hexagon::ResidentBuffer>(bytes, fill);
}

}  // namespace staffa
