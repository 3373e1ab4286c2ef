#include "api/boundary.h"
#include "api/handles.h"
#include "passes/cut_at.h"

using namespace staffa;
using namespace staffa::c_api;

staffa_status staffa_model_cut(const staffa_model* model, const char* const* tensors, size_t count,
                               staffa_model** rest) {
  return guarded([&] {
    staffa_model*& made = result(rest, "rest");
    ModelFile file = required(model, "model").model.contents();
    cut_at(file.graph, texts(tensors, count, "tensors"));
    std::erase_if(file.preparations, [&](const auto& entry) {
      return std::ranges::count(file.graph.inputs, entry.first, &Port::name) == 0;
    });
    made = std::make_unique<staffa_model>(Model(std::move(file))).release();
  });
}
