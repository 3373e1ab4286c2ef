// The provider of one ONNX Runtime session.
#pragma once

#include <set>

#include "options.h"

namespace staffa::ort {

class Provider : public OrtEp {
 public:
  // Fails on a wrong option, and when no runtime of the list is available.
  Provider(const OrtSessionOptions* settings, const OrtLogger* logger);

 private:
  void claim(const OrtGraph* source, OrtEpGraphSupportInfo* support);
  Model model_for(const OrtGraph* source);
  void compile(std::span<const OrtGraph*> graphs, const OrtNode** fused, OrtNodeComputeInfo** kernels,
               OrtNode** context_nodes);

  Options options_;
  const OrtLogger* logger_;
  // It keeps the DSP or GPU open between the sessions that judge the graph's parts.
  Session opener_;
  // What the last claim built, by the ids of its nodes.
  std::map<std::set<size_t>, Model> built_;
};

}  // namespace staffa::ort
