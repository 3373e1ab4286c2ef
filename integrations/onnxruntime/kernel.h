// Runs one fused node in a Staffa session. ONNX Runtime's tensors are read and written where they lie.
#pragma once

#include <mutex>

#include "host_graph.h"

namespace staffa::ort {

// Whether the node has unsigned integers where its model has float32.
bool passes_codes(const Model& model, Ort::ConstNode fused);

class Kernel : public OrtNodeComputeInfo {
 public:
  // The node's tensors are matched with the model's by name. With fixed shapes, it compiles now.
  Kernel(const Model& model, Ort::ConstNode fused, const SessionOptions& options);

 private:
  struct Link {
    size_t place;  // Among the node's inputs or outputs.
    size_t port;
    staffa_type type;
    // Set where both sides know the size. An embedded model may then differ from the node in shape alone.
    std::optional<std::vector<int64_t>> own_shape;
    std::vector<int64_t> host_shape;
  };

  static std::vector<Link> link(const std::vector<Ort::ConstValueInfo>& tensors, Ports ports,
                                const std::string& kind, const std::string& buffer_type);
  void compute(Ort::KernelContext context);

  Session session_;
  std::vector<Link> inputs_;
  std::vector<Link> outputs_;
  std::vector<int64_t> shape_;
  std::mutex mutex_;  // ONNX Runtime lets threads share a session.
};

}  // namespace staffa::ort
