#include "backends/hexagon/matrix/vtcm.h"

#include "protocol/footprint.h"

namespace staffa::hexagon {

VtcmShares::VtcmShares(const Target& target) : page(target.matrix_unit.value().page_bytes) {
  const int64_t sixteenth = target.vtcm_bytes / 16 / kTileBytes * kTileBytes;
  operands = std::min(2 * sixteenth, page);
  // More room for results gains little, and the weights' lets them be loaded further ahead.
  constexpr int64_t kAmpleResults = 768 * 1024;
  results = std::min(3 * sixteenth, kAmpleResults);
  weights = 6 * sixteenth - results;
  tensors = 9 * sixteenth - operands;
}

dsp::Ref Vtcm::Ring::take(int64_t bytes) {
  bytes = round_up(bytes, kTileBytes);
  if (bytes > capacity_)
    fail(Status::kInternal, "a piece of ", bytes, " bytes does not fit its part of VTCM");
  if (next_ + bytes > capacity_) next_ = 0;
  used_ = std::max(used_, next_ + bytes);
  return {dsp::Region::kTiles, narrow(start_ + std::exchange(next_, next_ + bytes))};
}

Vtcm::Vtcm(ProgramBuilder& builder, const VtcmShares& shares)
    : operands(0, shares.operands),
      weights(shares.operands + shares.tensors, shares.weights),
      results(weights.start_ + shares.weights, shares.results),
      builder_(builder),
      target_(builder.target()),
      page_(shares.page),
      tensors_(shares.operands, shares.tensors) {
  for (const Ring* ring : {&operands, &weights, &results})
    builder.add_block(dsp::Region::kTiles, ring->start_, ring->capacity_);
}

std::optional<dsp::Ref> Vtcm::place_tensor(int64_t bytes, int64_t last_step) {
  std::erase_if(alive_, [&](const auto& entry) { return entry.second.last_step < builder_.step(); });
  bytes = round_up(bytes, kTileBytes);
  // A tensor that is split between two pages has to be copied for the unit.
  const auto from = [&](int64_t offset) {
    return bytes > page_ || is_in_one_page({{}, narrow(offset)}, bytes) ? offset : round_up(offset, page_);
  };
  int64_t offset = from(tensors_.start_);
  for (const auto& [start, block] : alive_) {
    if (offset + bytes <= start) break;
    offset = from(std::max(offset, start + block.bytes));
  }
  if (offset + bytes > tensors_.start_ + tensors_.capacity_) return std::nullopt;
  alive_[offset] = {bytes, last_step};
  tensors_.used_ = std::max(tensors_.used_, offset + bytes - tensors_.start_);
  return builder_.add_block(dsp::Region::kTiles, offset, bytes, last_step);
}

dsp::Ref Vtcm::take_all_tensors(int64_t bytes) {
  tensors_.next_ = 0;
  const dsp::Ref start = tensors_.take(bytes);
  return builder_.add_block(start.region, start.offset, bytes);
}

void Vtcm::finish(Program& program) const {
  const bool has_pages = page_ < target_.vtcm_bytes;
  std::map<int64_t, int64_t> moves;  // By where each area started.
  int64_t end = 0;
  for (const Ring* area : {&operands, &tensors_, &weights, &results}) {
    // The tensors keep their places in their pages.
    if (has_pages && area == &tensors_) end = area->start_;
    moves[area->start_] = end - area->start_;
    end += area->used_;
  }
  for (dsp::Command& command : program.commands) {
    for (const dsp::Access& access : dsp::footprint(command, target_.hvx_units)) {
      if (access.start.region != dsp::Region::kTiles) continue;
      const int64_t move = std::prev(moves.upper_bound(access.start.offset))->second;
      dsp::relocate(command, access, {dsp::Region::kTiles, narrow(access.start.offset + move)});
    }
  }
  program.region_bytes[dsp::index_of(dsp::Region::kTiles)] = narrow(end + dsp::kSlackBytes);

  // A user's operator may gather from Region::kFast, which must then lie in one page.
  const int64_t granule = has_pages ? page_ : kTileBytes;
  program.fast_start = narrow(round_up(end + dsp::kSlackBytes, granule));
  const int64_t with_fast =
      program.fast_start + round_up(program.region_bytes[dsp::index_of(dsp::Region::kFast)], granule);
  const uint32_t bytes =
      narrow(with_fast <= target_.vtcm_bytes ? with_fast
                                             : std::min<int64_t>(program.fast_start, target_.vtcm_bytes));
  program.vtcm = {bytes, std::min(bytes, narrow(page_))};
}

}  // namespace staffa::hexagon
