#include "quantize/sample_checks.h"

namespace staffa {
namespace {

// What pixels from 0 to 255 become.
Range prepared_range(const Preparation& preparation) {
  Range range;
  for (size_t c = 0; c < preparation.mean.size(); ++c) {
    range.include({-preparation.mean[c] / preparation.deviation[c],
                   (UINT8_MAX - preparation.mean[c]) / preparation.deviation[c]});
  }
  return range;
}

bool is_out_of_scale(const Range& seen, const Range& due) {
  const double margin = due.width() / 4;
  return seen.low < due.low - margin || seen.high > due.high + margin ||
         (seen.width() > 0 && seen.width() < due.width() / 40);
}

}  // namespace

void SampleChecks::check(const std::string& sample, const Values& tensors, const std::vector<Range>& ranges) {
  const Graph& graph = file_.graph;
  const auto range_of = [&](ValueId id) {
    const auto place = std::ranges::lower_bound(tensors, id);
    const Range* range = place != tensors.end() && *place == id ? &ranges[place - tensors.begin()] : nullptr;
    if (range != nullptr && !range->is_finite) {
      fail(Status::kInvalidArgument, sample, ": tensor ", quote(graph.values[id].name),
           " holds NaN or infinity, which has no code");
    }
    return range;
  };
  // A state that starts at zero is in order, as long as another input varies.
  std::optional<std::string> constant;
  bool varies = false;
  for (const Port& port : graph.inputs) {
    const Range* seen = range_of(port.value);
    if (seen == nullptr || seen->is_empty()) continue;
    varies = varies || seen->width() > 0;
    if (!constant && std::ranges::count(port.sizes(), 1) != std::ssize(port.sizes())) {
      constant = concat("every value of input ", quote(port.name), " is ", seen->low);
    }
    const auto preparation = file_.preparations.find(port.name);
    if (preparation == file_.preparations.end()) continue;
    if (const Range due = prepared_range(preparation->second); is_out_of_scale(*seen, due)) {
      warn(concat(sample, " is out of scale: input ", quote(port.name), " runs from ", seen->low, " to ",
                  seen->high, ", where the stored image preparation gives ", due.low, " to ", due.high,
                  ". An array is taken as it is, so prepare it first, or give the picture itself"));
    }
  }
  for (const Node& node : graph.nodes) std::ranges::for_each(node.outputs, range_of);
  // A stream may be silent for a while.
  if (constant && !varies && graph.states.empty()) {
    warn(concat(sample, " is constant: ", *constant,
                ". Calibrate on data like that which the model will meet"));
  }
}

void SampleChecks::warn(std::string warning) {
  constexpr size_t kMostListed = 5;
  if (warnings_.size() < kMostListed) return warnings_.push_back(std::move(warning));
  ++unlisted_;
}

std::vector<std::string> SampleChecks::warnings() const {
  std::vector<std::string> all = warnings_;
  if (unlisted_ > 0) all.push_back(concat("and ", unlisted_, " more like that"));
  return all;
}

}  // namespace staffa
