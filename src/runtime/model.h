// A verified, optimised network with its metadata. Sessions copy what they need from it, cheaply.
#pragma once

#include <filesystem>

#include "backends/weight_store.h"
#include "formats/model_file.h"
#include "passes/states.h"

namespace staffa {

class Model {
 public:
  // `outputs`, when not empty, replace the file's own.
  explicit Model(ModelFile file, const std::vector<std::string>& outputs = {});

  static Model open(const SharedBytes& bytes, const ReadOptions& options);
  static Model open(const std::filesystem::path& path, ReadOptions options);

  const ModelFile& contents() const { return contents_; }
  const Graph& graph() const { return contents_.graph; }
  // As it was read, before any optimisation or choice of outputs.
  const Graph& source() const { return source_; }
  bool is_quantized() const;
  // What the backends have packed of its weights. Copies of a model share them, and so do all their sessions.
  WeightStores& weight_stores() const { return *weight_stores_; }

  // Any tensor of the source will do, even one that `graph()` has fused away.
  Model with_outputs(const std::vector<std::string>& names) const;

  // The named tensors that a layer of the source model writes. Fails when there is no such layer.
  std::vector<const std::string*> outputs_of_layer(const std::string& layer) const;

  // These change nothing when they fail. A negative size stays open.
  void set_input_shapes(const std::map<std::string, Shape>& shapes);
  // With `find_layout`, the layout is the one that the input's shape allows.
  void set_preparation(const std::string& input, Preparation preparation, bool find_layout);
  void put_channels_last(const std::vector<std::string>& kept);
  // A `capacity` other than 0 is that of every growing state, the earlier ones too.
  void add_states(const std::vector<StatePair>& pairs, int64_t capacity = 0);
  void set_metadata(const std::string& key, std::string value);

  void save(const std::filesystem::path& path) const;

 private:
  void check();

  Graph source_;
  ModelFile contents_;
  std::shared_ptr<WeightStores> weight_stores_;
};

// Fails with a list of the names that there are. `kind` is "input" or "output".
size_t index_of_port(const std::vector<Port>& ports, std::string_view name, std::string_view kind);

}  // namespace staffa
