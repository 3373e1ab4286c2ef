// A model's description as C structs. It refers to the model, which must not change or move meanwhile.
#pragma once

#include <deque>

#include "graph/buffer_type.h"
#include "runtime/model.h"
#include "staffa/staffa.h"

namespace staffa::c_api {

// Structs at stable addresses, and the array of pointers that the C API hands out.
template <typename Struct>
class PointerList {
 public:
  void add(const Struct& item) { pointers_.push_back(&items_.emplace_back(item)); }
  size_t size() const { return pointers_.size(); }
  const Struct* const* data() const { return pointers_.data(); }

 private:
  std::deque<Struct> items_;
  std::vector<const Struct*> pointers_;
};

class ModelInfo {
 public:
  explicit ModelInfo(const Model& model, BufferType buffer_type = BufferType::kFloat);
  ModelInfo(const ModelInfo&) = delete;
  ModelInfo& operator=(const ModelInfo&) = delete;

  const staffa_model_info* get() const { return &info_; }

 private:
  struct PortDetails {
    Shape shape;
    std::vector<const char*> dimension_names;
    std::optional<Encoding> codes;
    staffa_encoding encoding;
    staffa_preparation preparation;
  };

  staffa_port describe_port(const Graph& graph, const Port& port, const Preparation* preparation,
                            BufferType buffer_type);

  std::deque<PortDetails> details_;
  PointerList<staffa_port> inputs_;
  PointerList<staffa_port> outputs_;
  PointerList<staffa_port> state_ports_;
  PointerList<staffa_state> states_;
  std::vector<StatePair> suggestions_;
  std::vector<staffa_state_pair> suggested_states_;
  PointerList<staffa_metadata> metadata_;
  std::vector<std::string> weight_paths_;
  std::vector<const char*> weight_files_;
  staffa_model_info info_{};
};

}  // namespace staffa::c_api
