#include "backends/cpu/packed_weights.h"

namespace staffa::cpu {

PackedWeights packed_weights(const Graph& graph, const Node& layer, const Workers& workers, Ints settings,
                             int64_t bytes, const std::function<void(std::byte*)>& pack) {
  settings.insert(settings.end(), {reinterpret_cast<intptr_t>(&workers.kernels()), bytes});
  WeightStore& store = workers.store();
  return store.find_or_pack<std::byte>(store.key_of(graph, layer, settings), bytes, [&] {
    const auto packed = std::make_shared<AlignedBuffer>(bytes);
    pack(packed->data());
    release_pages(graph.constant_input(layer, 1)->storage());
    return PackedWeights(packed, packed->data());
  });
}

}  // namespace staffa::cpu
