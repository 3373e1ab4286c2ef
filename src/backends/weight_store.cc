#include "backends/weight_store.h"

#include <xxhash.h>

#include <algorithm>

#include "ops/block_product.h"

namespace staffa {
namespace {

void list_constants(const Graph& graph, WeightStore::Constants& constants) {
  for (const Value& value : graph.values) {
    if (value.constant) constants.emplace(value.constant->bytes().data(), *value.constant);
  }
  for (const Node& node : graph.nodes) {
    for (const auto& subgraph : node.subgraphs) list_constants(*subgraph, constants);
  }
}

// With its length, so that two keys of different parts differ.
void append_part(WeightStore::Key& key, const auto& part) {
  key.push_back(std::ssize(part));
  key.insert(key.end(), part.begin(), part.end());
}

}  // namespace

WeightStores::WeightStores(const Graph& model) { list_constants(model, constants_); }

WeightStore::Key WeightStore::key_of(const Tensor& source, const Ints& settings) const {
  const std::span<const std::byte> bytes = source.bytes();
  Key key = {static_cast<int64_t>(source.type())};
  if (constants_.contains(bytes.data())) {
    append_part(key, Ints{reinterpret_cast<intptr_t>(bytes.data())});
  } else {
    const XXH128_hash_t digest = XXH3_128bits(bytes.data(), bytes.size());
    append_part(key, Ints{static_cast<int64_t>(digest.low64), static_cast<int64_t>(digest.high64)});
  }
  append_part(key, source.shape());
  append_part(key, settings);
  return key;
}

WeightStore::Key WeightStore::key_of(const Graph& graph, const Node& layer, const Ints& settings) const {
  const Value& weights = graph.input(layer, 1);
  Key key = key_of(*weights.constant, settings);
  if (weights.encoding) append_part(key, weights.encoding->zero_points);
  if (const auto* blocks = layer.parameters.find<BlockMatMulParameters>()) {
    append_part(key, Ints{blocks->rows, blocks->depth, blocks->bits, blocks->block_size});
    for (size_t i = 2; i < kBlockBiasInput && layer.has_input(i); ++i)
      append_part(key, key_of(*graph.constant_input(layer, i)));
  }
  return key;
}

std::shared_ptr<const void> WeightStore::find_entry(const Key& key) {
  State& state = state_.get();
  const std::scoped_lock lock(state.mutex);
  const auto entry = state.entries.find(key);
  if (entry == state.entries.end()) return nullptr;
  entry->second.last_use = ++state.uses;
  return entry->second.packed;
}

void WeightStore::put(const Key& key, int64_t bytes, std::shared_ptr<const void> packed) {
  State& state = state_.get();
  const std::scoped_lock lock(state.mutex);
  state.entries[key] = {std::move(packed), bytes, ++state.uses};
  state.packed_bytes += bytes;
}

void WeightStore::trim() {
  State& state = state_.get();
  const std::scoped_lock lock(state.mutex);
  std::vector<decltype(state.entries)::iterator> idle;
  int64_t needed = 0;
  for (auto entry = state.entries.begin(); entry != state.entries.end(); ++entry) {
    if (entry->second.packed.use_count() == 1) {
      idle.push_back(entry);
    } else {
      needed += entry->second.bytes;
    }
  }
  state.most_needed = std::max(state.most_needed, needed);
  std::ranges::sort(idle, std::greater(), [](const auto& entry) { return entry->second.last_use; });
  int64_t kept = 0;
  for (const auto& entry : idle) {
    kept += entry->second.bytes;
    if (kept > state.most_needed) state.entries.erase(entry);
  }
}

int64_t WeightStore::packed_bytes() {
  State& state = state_.get();
  const std::scoped_lock lock(state.mutex);
  return state.packed_bytes;
}

}  // namespace staffa
