#include "backends/hexagon/residents.h"

#include <algorithm>

namespace staffa::hexagon {

Residents::Residents(Connection& connection, std::span<const Program::Resident> list)
    : connection_(connection),
      list_(list),
      places_(list.size()),
      copies_(list.size()),
      is_copied_(list.size()) {
  shared_with_host_.reserve(list.size());
}

RemoteBuffer Residents::joined(std::span<const std::byte> request, std::span<const std::byte> list) {
  message_.resize(request.size() + list.size());
  std::ranges::copy(list, std::ranges::copy(request, message_.begin()).out);
  return {message_.data(), message_.size()};
}

RemoteBuffer Residents::after(const dsp::LoadRequest& request) {
  std::vector<dsp::ResidentRegion> regions;
  for (const Program::Resident& resident : list_)
    regions.push_back({narrow(int64_t{resident.bytes} + dsp::kSlackBytes), resident.is_written});
  return joined(std::as_bytes(std::span(&request, 1)), std::as_bytes(std::span(regions)));
}

RemoteBuffer Residents::after(dsp::RunRequest request) {
  request.shares_memory = !shared_with_host_.empty();
  return joined(std::as_bytes(std::span(&request, 1)), std::as_bytes(std::span(places_)));
}

void Residents::find(Addresses addresses, const Deadline& deadline, Cost& cost) {
  shared_with_host_.clear();
  for (size_t i = 0; i < list_.size(); ++i) {
    const auto [value, bytes, is_written] = list_[i];
    const auto residence_at = [&, size = bytes + dsp::kSlackBytes,
                               writes = is_written](const std::byte* start) {
      return ListedBuffer::residence_of(connection_, {start, size}, writes, deadline);
    };
    std::optional<ListedBuffer::Residence> residence = residence_at(addresses[value]);
    is_copied_[i] = !residence;
    if (is_copied_[i]) {
      if (copies_[i] == nullptr) {
        copies_[i] = std::make_unique<UserBuffer>(bytes);
        copy_bytes_ += bytes;
      }
      std::copy_n(addresses[value], bytes, copies_[i]->data());
      cost.dsp_copied_bytes += bytes;
      residence = residence_at(copies_[i]->data());
    }
    const auto [place, shared] = residence.value();
    places_[i] = place;
    if (shared != nullptr && std::ranges::count(shared_with_host_, shared) == 0)
      shared_with_host_.push_back(shared);
  }
}

void Residents::sync(CpuAccess moment) const {
  for (const SharedBuffer* buffer : shared_with_host_) buffer->sync(moment);
}

void Residents::finish(Addresses addresses, Cost& cost) const {
  for (size_t i = 0; i < list_.size(); ++i) {
    if (!is_copied_[i] || !list_[i].is_written) continue;
    std::copy_n(copies_[i]->data(), list_[i].bytes, addresses[list_[i].value]);
    cost.dsp_copied_bytes += list_[i].bytes;
  }
}

}  // namespace staffa::hexagon
