#include "backends/hexagon/weights.h"

#include <algorithm>
#include <utility>

#include "backends/hexagon/program.h"
#include "base/arithmetic.h"

namespace staffa::hexagon {

WeightBuffer::WeightBuffer(const FastRpc& rpc, std::span<const std::byte> packed)
    : memory_(rpc, narrow(std::ssize(packed) + dsp::kSlackBytes)) {
  memory_.access([&](std::byte* data) { std::ranges::copy(packed, data); });
}

WeightBuffer::Reader::Reader(WeightBuffer& buffer, Connection& connection)
    : buffer_(buffer), connection_(connection) {
  const std::scoped_lock lock(buffer.mutex_);
  if (buffer.mapped_on_ != &connection) {
    // A lost connection must not take the buffer from the live one. Its call fails anyway.
    if (connection.is_lost()) return;
    buffer.mapped_on_ = nullptr;
    buffer.mapping_.emplace(connection, buffer.memory_);
    buffer.mapped_on_ = &connection;
    buffer.readers_ = 0;
  }
  ++buffer.readers_;
  mapped_ = buffer.mapping_->for_skel();
}

WeightBuffer::Reader::~Reader() {
  if (connection_.is_inherited()) return;
  const std::scoped_lock lock(buffer_.mutex_);
  if (buffer_.mapped_on_ != &connection_ || --buffer_.readers_ > 0) return;
  buffer_.mapping_.reset();
  buffer_.mapped_on_ = nullptr;
}

dsp::Ref ProgramWeights::place(const WeightStore::Key& key, int64_t bytes,
                               const std::function<void(std::span<std::byte>)>& pack) {
  if (const auto known = placed_.find(key); known != placed_.end()) return known->second.start;
  if (const std::shared_ptr<const Stored> stored = store_.find<Stored>(key)) {
    const auto region = static_cast<uint32_t>(std::ranges::find(buffers_, stored->buffer) - buffers_.begin());
    if (region < dsp::kWeightRegions) {
      if (region == buffers_.size()) buffers_.push_back(stored->buffer);
      return (placed_[key] = {{dsp::weight_region(region), stored->offset}, bytes, stored}).start;
    }
  }
  const int64_t offset = std::ssize(packed_);
  packed_.resize(narrow(offset + round_up(bytes, dsp::kVectorBytes)));
  pack(std::span(packed_).subspan(offset, bytes));
  return (placed_[key] = {{dsp::weight_region(0), narrow(offset)}, bytes}).start;
}

int64_t ProgramWeights::bytes() const {
  int64_t total = 0;
  for (const auto& [key, placed] : placed_) total += placed.bytes;
  return total;
}

void ProgramWeights::upload(const FastRpc& rpc) {
  if (packed_.empty()) return;
  buffers_[0] = std::make_shared<WeightBuffer>(rpc, std::exchange(packed_, {}));
  for (auto& [key, placed] : placed_) {
    if (placed.stored != nullptr) continue;
    placed.stored = std::make_shared<const Stored>(Stored{buffers_[0], placed.start.offset});
    store_.put(key, placed.bytes, placed.stored);
  }
}

}  // namespace staffa::hexagon
