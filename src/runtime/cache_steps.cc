#include "runtime/cache_steps.h"

#include <algorithm>

#include "passes/passes.h"

namespace staffa {
namespace {

constexpr size_t kMostCacheSteps = 4;

// Each guess is of one input, and of the others whose last dimension has its name. Masks come first.
std::vector<GrowingInputs> guess_growing_inputs(const Graph& graph, const std::vector<Shape>& shapes,
                                                int64_t length) {
  const std::span<const Port> ports = graph.caller_inputs();
  const auto last_of = [&](size_t i) -> const Dimension* {
    const std::optional<std::vector<Dimension>>& dimensions = ports[i].dimensions;
    static const Dimension kOpen;
    if (shapes[i].empty() || shapes[i].back() < length) return nullptr;
    if (!dimensions) return &kOpen;
    return dimensions->back().size < 0 ? &dimensions->back() : nullptr;
  };
  std::vector<GrowingInputs> guesses;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (last_of(i) == nullptr) continue;
    GrowingInputs guess;
    for (size_t j = 0; j < ports.size(); ++j) {
      if (j == i ||
          (last_of(j) != nullptr && !last_of(i)->name.empty() && last_of(j)->name == last_of(i)->name))
        guess[j] = shapes[j].back() - length;
    }
    const bool is_mask = ports[i].name.find("mask") != std::string::npos;
    // Some exporters give the tokens' and the mask's dimensions one name.
    for (const GrowingInputs& own : {guess, GrowingInputs{{i, guess[i]}}}) {
      if (std::ranges::count(guesses, own) == 0)
        guesses.insert(is_mask ? guesses.begin() : guesses.end(), own);
    }
  }
  return guesses;
}

std::string at_length(int64_t length) { return concat("with ", length, " rows in the caches"); }

}  // namespace

CacheStep::CacheStep(SplitStep split, std::vector<Shape> shapes, GrowingInputs growing, int64_t rows,
                     std::span<const Runtime> runtimes, BufferType buffer_type)
    : split_(std::move(split)),
      shapes_(std::move(shapes)),
      growing_(std::move(growing)),
      rows_(rows),
      program_(split_.main, std::vector<bool>(split_.main.inputs.size()), runtimes, buffer_type),
      caller_count_(
          std::ranges::count_if(split_.main.inputs, [](const Port& port) { return !port.state_part; }) -
          split_.feeds.size() - 1) {
  for (const SplitStep::Feed& feed : split_.feeds) {
    const Type type = split_.main.values[split_.main.inputs[caller_count_ + 1 + feeds_.size()].value].type;
    feeds_.push_back({type, feed.shape, std::vector<std::byte>(byte_count(type, feed.shape))});
  }
}

bool CacheStep::serves(const std::vector<Shape>& shapes, int64_t length) const {
  for (size_t i = 0; i < shapes.size(); ++i) {
    const auto grows = growing_.find(i);
    const Shape& own = shapes_[i];
    const bool fits = grows == growing_.end()
                          ? shapes[i] == own
                          : shapes[i].size() == own.size() &&
                                std::equal(own.begin(), own.end() - 1, shapes[i].begin()) &&
                                shapes[i].back() == length + grows->second;
    if (!fits) return false;
  }
  return true;
}

Views CacheStep::arrange(Views inputs) {
  static constexpr std::array<int64_t, 1> kEmpty = {0};
  const Views states = inputs.subspan(caller_count_);
  views_.assign(inputs.begin(), states.begin());
  for (const auto& [input, extra] : growing_) views_[input] = {inputs[input].type, kEmpty};
  views_.push_back({Type::kInt32, {}, reinterpret_cast<std::byte*>(&length_), sizeof(length_)});
  for (OwnedTensor& feed : feeds_) views_.push_back(feed.view());
  views_.insert(views_.end(), states.begin(), states.end());
  return views_;
}

Graph CacheStep::evaluate_prelude(Views inputs, int64_t length) const {
  Graph graph = split_.prelude;
  for (size_t i = 0; i < split_.sources.size(); ++i) {
    const SplitStep::Source& source = split_.sources[i];
    Value& value = graph.values[graph.inputs[i].value];
    if (source.caller_input == SIZE_MAX) {
      Ints sizes = source.at_zero;
      for (size_t d = 0; d < sizes.size(); ++d) sizes[d] += source.slopes[d] * length;
      value.constant = Tensor::from(Type::kInt64, source.shape, std::move(sizes));
    } else {
      const TensorView& given = inputs[source.caller_input];
      if (given.type != value.type) {
        fail(Status::kInvalidArgument, "input ", quote(value.name), " makes a mask, so it must be given as ",
             value.type);
      }
      value.constant.emplace(given.type, Shape(given.shape.begin(), given.shape.end()),
                             SharedBytes{nullptr, given.bytes()});
    }
    value.shape = value.constant->shape();
  }
  graph.inputs.clear();
  try {
    with_context([&] { return at_length(length); }, [&] { specialize(graph); });
  } catch (const Error& error) {
    // The model was sound at the trial lengths, so this length or these inputs are at fault.
    fail(error.status() == Status::kInvalidModel ? Status::kInvalidArgument : error.status(), error.what());
  }
  return graph;
}

void CacheStep::make_feeds(Views inputs, int64_t length) {
  set_length(length);
  if (split_.prelude.outputs.empty()) return;
  const Graph graph = evaluate_prelude(inputs, length);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Value& made = graph.values[graph.outputs[i].value];
    if (!made.constant) {
      fail(Status::kUnsupported, "tensor ", quote(made.name),
           " depends on the caches' length, and needs a loop");
    }
    const std::span<const std::byte> bytes = made.constant->bytes();
    if (i >= feeds_.size()) {
      if (std::ranges::count(bytes, std::byte{0}) > 0)
        fail(Status::kInvalidArgument, at_length(length), ": ", split_.complaints[i - feeds_.size()]);
      continue;
    }
    OwnedTensor& feed = feeds_[i];
    const int64_t rows = split_.feeds[i].is_mask ? element_count(feed.shape) / feed.shape.back() : 1;
    const bool fits = split_.feeds[i].is_mask ? made.shape.back() <= feed.shape.back() &&
                                                    made.constant->count() == rows * made.shape.back()
                                              : made.shape == feed.shape;
    if (!fits) {
      fail(Status::kInvalidArgument, at_length(length), ", tensor ", quote(made.name), " has shape ",
           made.shape, " and not ", feed.shape, ". The model may have no positions left");
    }
    for (int64_t row = 0; row < rows; ++row) {
      std::ranges::copy(bytes.subspan(row * bytes.size() / rows, bytes.size() / rows),
                        feed.bytes.data() + row * feed.bytes.size() / rows);
    }
  }
}

CacheSteps::CacheSteps(Graph graph, std::span<const Runtime> runtimes, BufferType buffer_type)
    : graph_(std::move(graph)),
      conditions_(unpack_group_attention(graph_)),
      runtimes_(runtimes),
      buffer_type_(buffer_type),
      shapes_(graph_.inputs.size()) {}

// Shapes alone do not tell: at the first token, every open size is 1.
std::pair<LengthTrials, GrowingInputs> CacheSteps::find_growth(int64_t length) const {
  std::optional<Error> likeliest;
  for (const GrowingInputs& guess : guess_growing_inputs(graph_, shapes_, length)) {
    try {
      return {LengthTrials(graph_, shapes_, guess), guess};
    } catch (const Error& error) {
      if (error.status() != Status::kInvalidModel && error.status() != Status::kUnsupported) throw;
      if (!likeliest) likeliest = error;
    }
  }
  try {
    return {LengthTrials(graph_, shapes_, {}), {}};
  } catch (const Error& error) {
    if (error.status() != Status::kInvalidModel) throw;
    if (likeliest && likeliest->status() == Status::kUnsupported)
      fail(Status::kUnsupported, likeliest->what());
    fail(Status::kUnsupported, "the model does not run at a trial length: ", error.what());
  }
}

CacheStep& CacheSteps::step_for(Views caller_inputs, int64_t length, StreamState& state) {
  for (size_t i = 0; i < caller_inputs.size(); ++i)
    shapes_[i].assign(caller_inputs[i].shape.begin(), caller_inputs[i].shape.end());
  for (size_t i = 0; i < state.size(); ++i) {
    Shape& shape = shapes_[caller_inputs.size() + i] = state.shape(i);
    if (graph_.states[i].kind == StateKind::kGrowing) shape[graph_.states[i].axis] = 0;
  }
  const auto known =
      std::ranges::find_if(steps_, [&](const CacheStep& step) { return step.serves(shapes_, length); });
  if (known != steps_.end()) {
    steps_.splice(steps_.begin(), steps_, known);
    return steps_.front();
  }
  const auto [trials, growing] = find_growth(length);
  SplitStep split = split_step(graph_, trials, conditions_);
  const std::span<const Port> ports = std::span(split.main.inputs).last(state.size());
  for (size_t i = 0; i < state.size(); ++i) {
    if (state.holds_codes(i) && !split.main.values[ports[i].value].encoding) state.hold_as_float(i);
  }
  steps_.emplace_front(std::move(split), shapes_, growing, trials.rows(), runtimes_, buffer_type_);
  if (steps_.size() > kMostCacheSteps) steps_.pop_back();
  return steps_.front();
}

}  // namespace staffa
