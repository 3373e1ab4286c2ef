// What the backends have packed of a model's weights. The model owns it, and plans refer to its entries, so a
// new shape or session packs and uploads nothing again.
#pragma once

#include <map>
#include <mutex>

#include "base/fork.h"
#include "graph/graph.h"

namespace staffa {

// One backend's. Any thread may use it. A forked child finds it empty.
class WeightStore {
 public:
  // The model's own constants, by their addresses. Holding them keeps an address from being used again.
  using Constants = std::map<const std::byte*, Tensor>;
  // It covers all that the packed bytes depend on.
  using Key = Ints;

  explicit WeightStore(const Constants& constants) : constants_(constants) {}

  // A constant of the model counts by its address. One that a plan has derived counts by its contents.
  Key key_of(const Tensor& source, const Ints& settings = {}) const;
  // The same for the constant weights of a convolution or a product, with their zero points.
  Key key_of(const Graph& graph, const Node& layer, const Ints& settings) const;

  // Null when there is no such entry.
  template <typename T>
  std::shared_ptr<const T> find(const Key& key) {
    return std::static_pointer_cast<const T>(find_entry(key));
  }
  // It replaces any other entry of that key, which its holders then keep to themselves.
  void put(const Key& key, int64_t bytes, std::shared_ptr<const void> packed);

  // Two sessions that plan at once take turns here, so each entry is packed once.
  template <typename T>
  std::shared_ptr<const T> find_or_pack(const Key& key, int64_t bytes, const auto& pack) {
    const std::scoped_lock lock(state_.get().packing);
    std::shared_ptr<const T> packed = find<T>(key);
    if (packed == nullptr) put(key, bytes, packed = pack());
    return packed;
  }

  // Drops entries that no plan refers to, the oldest first, where they take more room than plans have ever
  // needed at once. Otherwise constants that depend on shapes would pile up.
  void trim();

  // All that has been packed, and on a device uploaded, so far.
  int64_t packed_bytes();

 private:
  struct Entry {
    std::shared_ptr<const void> packed;
    int64_t bytes;
    int64_t last_use = 0;
  };
  struct State {
    std::mutex packing;
    std::mutex mutex;  // For the rest.
    std::map<Key, Entry> entries;
    int64_t uses = 0;
    int64_t most_needed = 0;
    int64_t packed_bytes = 0;
  };

  std::shared_ptr<const void> find_entry(const Key& key);

  const Constants& constants_;
  PerProcess<State> state_;
};

class WeightStores {
 public:
  explicit WeightStores(const Graph& model);

 private:
  WeightStore::Constants constants_;

 public:
  WeightStore cpu{constants_};
  WeightStore gpu{constants_};
  WeightStore dsp{constants_};
};

}  // namespace staffa
