#include "provider.h"

#include "claims.h"
#include "embedded.h"
#include "kernel.h"

namespace staffa::ort {
namespace {

// This checks every option. A model of integers suits any buffer type.
Session open_runtimes(const Options& options) {
  SessionOptions session = options.session;
  session.buffer_type = options.buffer_type;
  if (session.threads == 0) session.threads = 1;
  return Session(Builder(17).input("x", STAFFA_INT32, {1}).output("x").finish(), session);
}

void fuse(const std::vector<const OrtNode*>& nodes, OrtEpGraphSupportInfo* support, bool copies_constants) {
  const OrtNodeFusionOptions fusion{ORT_API_VERSION, copies_constants};
  Ort::ThrowOnError(
      Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &fusion));
}

}  // namespace

Provider::Provider(const OrtSessionOptions* settings, const OrtLogger* logger)
    : OrtEp{ORT_API_VERSION},
      options_(Options::read(settings)),
      logger_(logger),
      opener_(open_runtimes(options_)) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim(graph, support); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** kernels, OrtNode** context_nodes) noexcept {
    return guarded(
        [&] { static_cast<Provider*>(self)->compile({graphs, count}, fused, kernels, context_nodes); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (OrtNodeComputeInfo* kernel : std::span(kernels, count)) delete static_cast<Kernel*>(kernel);
  };
  std::istringstream notes(opener_.notes());
  for (std::string line; std::getline(notes, line);) log(logger_, ORT_LOGGING_LEVEL_WARNING, line);
}

void Provider::claim(const OrtGraph* source, OrtEpGraphSupportInfo* support) {
  built_.clear();
  const HostGraph graph(source);
  for (const HostNode& node : graph.nodes()) {
    if (node.source.GetEpName().empty() && holds_a_model(node.source)) fuse({node.source}, support, false);
  }
  // The body of an If or a Loop stays whole with its node.
  if (Ort::ConstGraph(source).GetParentNode() != nullptr) return;
  for (Claim& claim : claim_nodes(graph, options_, logger_)) {
    std::vector<const OrtNode*> nodes;
    std::set<size_t> ids;
    for (const int member : claim.nodes) {
      nodes.push_back(graph.nodes()[member].source);
      ids.insert(graph.nodes()[member].source.GetId());
    }
    fuse(nodes, support, true);
    built_.emplace(ids, std::move(claim.model));
  }
}

Model Provider::model_for(const OrtGraph* source) {
  const Ort::ConstGraph graph(source);
  const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
  if (nodes.size() == 1 && holds_a_model(nodes[0]))
    return open_embedded(nodes[0], graph.GetModelPath(), options_);
  std::set<size_t> ids;
  for (const Ort::ConstNode& node : nodes) ids.insert(node.GetId());
  auto entry = built_.extract(ids);
  if (entry.empty())
    fail(STAFFA_INTERNAL_ERROR, "ONNX Runtime asks for nodes to be compiled that were not claimed together");
  return std::move(entry.mapped());
}

// Nothing is handed over until all has worked.
void Provider::compile(std::span<const OrtGraph*> graphs, const OrtNode** fused, OrtNodeComputeInfo** kernels,
                       OrtNode** context_nodes) {
  std::vector<std::unique_ptr<Kernel>> made;
  std::vector<Ort::Node> contexts;
  for (size_t i = 0; i < graphs.size(); ++i) {
    const Model model = model_for(graphs[i]);
    const Ort::ConstNode node(fused[i]);
    SessionOptions session = options_.session;
    if (passes_codes(model, node)) {
      session.buffer_type =
          options_.buffer_type_for(written_buffer_type(Ort::ConstGraph(graphs[i]).GetNodes()[0]));
    }
    made.push_back(std::make_unique<Kernel>(model, node, session));
    if (options_.writes_context) {
      contexts.push_back(make_context_node(model, node, Ort::ConstGraph(graphs[i]).GetModelPath(), options_,
                                           session.buffer_type));
    }
  }
  for (size_t i = 0; i < made.size(); ++i) kernels[i] = made[i].release();
  for (size_t i = 0; i < contexts.size(); ++i) context_nodes[i] = contexts[i].release();
}

}  // namespace staffa::ort
