#include <algorithm>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "graph/uses.h"
#include "ops/conv.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// Channels are last by now.
constexpr int64_t kRowAxis = 1;

struct Rows {
  bool operator==(const Rows&) const = default;
  int64_t count() const { return end - begin; }
  Rows with(Rows other) const {
    return count() == 0 ? other : Rows{std::min(begin, other.begin), std::max(end, other.end)};
  }

  int64_t begin = 0;
  int64_t end = 0;
};

// A node for some rows of its output, and the rows of each activation that it then reads.
struct Piece {
  Node node;
  Rows output;
  std::optional<Rows> input;  // Absent when every input has the output's rows, or broadcasts along them.
};

int64_t height(const Value& value) { return value.shape[kRowAxis]; }

std::optional<Piece> window_piece(Node node, const Window& window, Rows wanted) {
  const WindowAxis& rows = window.rows;
  const WindowAxis& columns = window.columns;
  const int64_t reach = (rows.kernel - 1) * rows.dilation + 1;
  const bool always_reads = rows.pad_begin < reach && rows.source(rows.out - 1, 0) < rows.in;
  if (!window.channels_last || !always_reads || rows.out == 1) return std::nullopt;
  const Rows spanned{rows.source(wanted.begin, 0), rows.source(wanted.end - 1, 0) + reach};
  const Rows read{std::max<int64_t>(spanned.begin, 0), std::min(spanned.end, rows.in)};
  auto& settings = node.parameters.edit<WindowParameters>();
  settings.auto_pad = AutoPad::kAsStated;
  settings.rounds_up = false;
  settings.pads = {read.begin - spanned.begin, columns.pad_begin, spanned.end - read.end,
                   std::max<int64_t>(columns.span() - columns.pad_begin - columns.in, 0)};
  return Piece{std::move(node), wanted, read};
}

// Slices, shuffles and repeats, as long as the output's rows follow the input's.
std::optional<Piece> rearranging_piece(Node node, int64_t all_rows, Rows wanted) {
  auto& copy = node.parameters.edit<Rearrangement>();
  const auto outer = std::ranges::find(copy.factors, kRowAxis, &Rearrangement::Factor::to_axis);
  if (outer == copy.factors.end() || outer->from_axis != kRowAxis) return std::nullopt;
  const int64_t granule = all_rows / outer->size;
  const Rows steps{wanted.begin / granule, ceil_div(wanted.end, granule)};
  const int64_t first = std::exchange(copy.starts[kRowAxis], 0) + steps.begin * outer->step;
  outer->size = steps.count();
  Rows read{first, first + 1};
  for (const Rearrangement::Factor& factor : copy.factors) {
    if (factor.from_axis != kRowAxis) continue;
    if (factor.step < 0) return std::nullopt;
    read.end += (factor.size - 1) * factor.step;
  }

  return Piece{std::move(node), {steps.begin * granule, steps.end * granule}, read};
}

// Nothing for a node that cannot be cut along its rows.
std::optional<Piece> piece_of(const Graph& graph, const Node& node, Rows wanted) {
  const auto is_an_image = [&](ValueId id) {
    return graph.values[id].shape.size() == 4 && graph.values[id].bytes() > 0;
  };
  const auto broadcasts = [&](ValueId id) { return element_count(graph.values[id].shape) == 1; };
  if (node.outputs.size() != 1 || !is_an_image(node.outputs[0]) ||
      !std::ranges::all_of(data_inputs(node),
                           [&](ValueId id) { return is_an_image(id) || broadcasts(id); })) {
    return std::nullopt;
  }
  if (node.op == Op::kFixedConv) return window_piece(node, ConvShape::of(graph, node).window, wanted);
  if (node.op == Op::kMaxPool) return window_piece(node, pool_window(graph, node), wanted);
  if (node.op == Op::kRearrange) return rearranging_piece(node, height(graph.output(node)), wanted);
  using enum Op;
  const bool keeps_rows_apart =
      is_one_of(node.op, kCurve, kFixedAdd, kFixedMul, kLookup, kScaleChannels, kWholeLookup, kWideAdd,
                kWideLookup) ||
      ((node.op == Op::kConcat || node.op == Op::kFixedResample) && axis_of(graph, node) != kRowAxis);
  return keeps_rows_apart ? std::optional(Piece{node, wanted}) : std::nullopt;
}

int64_t largest_activation(const Graph& graph, const Node& node) {
  int64_t bytes = graph.output(node).bytes();
  for (const ValueId id : data_inputs(node)) bytes = std::max(bytes, graph.values[id].bytes());
  return bytes;
}

// Writes consecutive nodes once for each band, and joins the bands of what others read.
class BandWriter {
 public:
  BandWriter(Graph& graph, std::span<const Node> nodes, const Uses& uses, Ints& repeats)
      : graph_(graph), nodes_(nodes), repeats_(repeats) {
    std::map<ValueId, int> own_uses;
    for (const Node& node : nodes) {
      for (const ValueId id : node.inputs) ++own_uses[id];
    }
    for (const Node& node : nodes) {
      const ValueId id = node.outputs[0];
      if (own_uses[id] == uses.count(id)) continue;
      joins_.push_back(
          {.name = node.name, .op = Op::kConcat, .outputs = {id}, .parameters = AxisParameters{kRowAxis}});
    }
  }

  // Whether small bands keep more of the large tensors to themselves than they pass on, for little repeated
  // work. Only layers with many channels gain enough by it.
  bool is_worthwhile(int64_t bands, int64_t large_bytes) const {
    constexpr double kMostWork = 1.15;
    constexpr int64_t kLeastChannels = 32;
    const auto is_large = [&](const Node& node) { return graph_.output(node).bytes() > large_bytes; };
    const auto is_worth_keeping = [&](const Node& node) {
      return is_large(node) && graph_.output(node).shape.back() >= kLeastChannels;
    };
    if (std::ranges::count(nodes_, Op::kFixedConv, &Node::op) < 2 ||
        std::ranges::count_if(nodes_, is_worth_keeping) <= 2 * std::ranges::count_if(joins_, is_large)) {
      return false;
    }
    constexpr int64_t kElementWork = 64;
    const auto [whole, banded] = work_in(bands, kElementWork);
    return banded <= kMostWork * whole;
  }

  // The multiply-adds that bands would save, where a layer waits for the tensors that do not fit fast memory.
  double waiting_saved(int64_t bands, const BandLimits& limits) const {
    constexpr int64_t kElementWork = 24;
    constexpr double kStartingWork = 400'000;  // Of a node, for each band.
    constexpr double kCopyingWork = 16;        // Of a byte that goes into the bands or comes out.
    std::set<ValueId> inner;
    for (const Node& node : nodes_) inner.insert(node.outputs[0]);
    for (const Node& join : joins_) inner.erase(join.outputs[0]);
    std::set<ValueId> edges;
    const auto [whole, banded] = work_in(bands, kElementWork);
    // Thin bands also fill their vectors less well.
    double saved =
        1.5 * (whole - banded) - kStartingWork * static_cast<double>((bands - 1) * std::ssize(nodes_));
    for (const Node& node : nodes_) {
      std::set<ValueId> tensors = {node.outputs[0]};
      tensors.insert(data_inputs(node).begin(), data_inputs(node).end());
      int64_t bytes = 0;
      int64_t edge_bytes = 0;
      for (const ValueId id : tensors) {
        bytes += graph_.values[id].bytes();
        if (inner.contains(id)) continue;
        edge_bytes += graph_.values[id].bytes();
        if (edges.insert(id).second) saved -= kCopyingWork * static_cast<double>(graph_.values[id].bytes());
      }
      const auto waiting = [&](int64_t spilled) {
        return std::max(static_cast<double>(spilled * limits.spilled_byte_cost) -
                            work_of(node, all_rows(node.outputs[0]), kElementWork),
                        0.0);
      };
      // A convolution does these to its results while they are in the cache.
      const bool is_epilogue = is_one_of(node.op, Op::kFixedAdd, Op::kLookup) && &node != nodes_.data() &&
                               (&node)[-1].op == Op::kFixedConv;
      // A convolution first copies its input with the padding, and no work hides that.
      const Value& input = graph_.input(node, 0);
      if (node.op == Op::kFixedConv && input.bytes() > 2 * limits.fast) {
        const ConvShape shape = ConvShape::of(graph_, node);
        if (shape.window.taps() > 1 && !shape.is_depthwise()) {
          saved += static_cast<double>((inner.contains(node.inputs[0]) ? 3 : 2) * input.bytes() *
                                       limits.spilled_byte_cost);
        }
      }
      // A band's size lets three tensors fit.
      if (2 * bytes > 5 * limits.fast && !is_epilogue) saved += waiting(bytes) - waiting(edge_bytes);
    }
    return saved;
  }

  void write(int64_t bands) {
    for (int64_t band = 0; band < bands; ++band) write_band(band, bands);
    graph_.nodes.insert(graph_.nodes.end(), joins_.begin(), joins_.end());
  }

 private:
  struct Band {
    ValueId value;
    Rows rows;
  };

  // In multiply-adds, of which each byte of the output adds `element_work`.
  double work_of(const Node& node, Rows rows, int64_t element_work) const {
    const Value& output = graph_.output(node);
    const int64_t depth = node.op == Op::kFixedConv ? ConvShape::of(graph_, node).depth() : 0;
    const int64_t row_bytes = output.bytes() / height(output);
    return static_cast<double>(row_bytes * rows.count()) * static_cast<double>(element_work + depth);
  }

  // That of all nodes, without bands and with them.
  std::pair<double, double> work_in(int64_t bands, int64_t element_work) const {
    double whole = 0;
    double banded = 0;
    for (const Node& node : nodes_) whole += work_of(node, all_rows(node.outputs[0]), element_work);
    // The middle band stands for all, though the outer two have only one neighbour.
    for (const Piece& piece : pieces_of(bands / 2, bands))
      banded += work_of(piece.node, piece.output, element_work) * static_cast<double>(bands);
    return {whole, banded};
  }

  Rows share(ValueId id, int64_t band, int64_t bands) const {
    const int64_t rows = height(graph_.values[id]);
    return Rows{rows * band / bands, rows * (band + 1) / bands};
  }

  // From the last node to the first.
  std::vector<Piece> pieces_of(int64_t band, int64_t bands) const {
    std::map<ValueId, Rows> needed;
    for (const Node& join : joins_) needed[join.outputs[0]] = share(join.outputs[0], band, bands);
    std::vector<Piece> pieces;
    for (size_t i = nodes_.size(); i-- > 0;) {
      const Rows wanted = needed[nodes_[i].outputs[0]];
      if (wanted.count() == 0) continue;
      const Piece& piece = pieces.emplace_back(*piece_of(graph_, nodes_[i], wanted));
      for (const ValueId id : data_inputs(piece.node)) needed[id] = needed[id].with(rows_read(piece, id));
    }

    return pieces;
  }

  void write_band(int64_t band, int64_t bands) {
    const std::vector<Piece> pieces = pieces_of(band, bands);
    made_.clear();
    for (auto piece = pieces.rbegin(); piece != pieces.rend(); ++piece) add(*piece);
    for (Node& join : joins_) {
      const Rows rows = share(join.outputs[0], band, bands);
      if (rows.count() > 0) join.inputs.push_back(cut(join.outputs[0], rows, join.name));
    }
  }

  Rows all_rows(ValueId id) const {
    return {0, graph_.values[id].shape.size() == 4 ? height(graph_.values[id]) : 1};
  }

  Rows rows_read(const Piece& piece, ValueId id) const {
    return piece.input.value_or(all_rows(id).count() == 1 ? all_rows(id) : piece.output);
  }

  void add(const Piece& piece) {
    Node node = piece.node;
    const ValueId whole = node.outputs[0];
    for (size_t i = 0; i < data_inputs(node).size(); ++i) {
      node.inputs[i] = cut(node.inputs[i], rows_read(piece, node.inputs[i]), node.name);
    }
    int64_t& done = rows_done_[whole];
    const int64_t repeated = std::clamp<int64_t>(done - piece.output.begin, 0, piece.output.count());
    done = std::max(done, piece.output.end);
    repeats_.resize(graph_.nodes.size());
    repeats_.push_back(element_count(graph_.values[whole].shape) / all_rows(whole).count() * repeated);
    node.outputs[0] = add_band(whole, piece.output);
    made_[whole] = {node.outputs[0], piece.output};
    graph_.nodes.push_back(std::move(node));
  }

  ValueId cut(ValueId whole, Rows rows, const std::string& reader) {
    const Band source = made_.contains(whole) ? made_.at(whole) : Band{whole, all_rows(whole)};
    if (source.rows == rows) return source.value;
    const ValueId band = add_band(whole, rows);
    Rearrangement copy = Rearrangement::whole(graph_.values[band].shape);
    copy.starts[kRowAxis] = rows.begin - source.rows.begin;
    graph_.nodes.push_back({.name = reader,
                            .op = Op::kRearrange,
                            .inputs = {source.value},
                            .outputs = {band},
                            .parameters = copy});
    return band;
  }

  ValueId add_band(ValueId whole, Rows rows) {
    Value band = graph_.values[whole];
    band.constant.reset();
    band.shape[kRowAxis] = rows.count();
    return graph_.add_value(std::move(band));
  }

  Graph& graph_;
  std::span<const Node> nodes_;
  Ints& repeats_;  // For the graph's nodes.
  std::vector<Node> joins_;
  std::map<ValueId, Band> made_;  // Of the band in hand.
  std::map<ValueId, int64_t> rows_done_;
};

struct Stretch {
  size_t nodes;
  int64_t bands;
};

// Those that start with the first node, which has a large tensor, and end with a later such one, from the
// shortest on. No uncuttable node lies in any.
std::vector<Stretch> stretches_over(const Graph& graph, std::span<const Node> nodes,
                                    std::span<const BandLimits> limits, int64_t BandLimits::* limit) {
  std::vector<Stretch> found;
  int64_t most = 0;
  for (size_t i = 0; i < nodes.size() && limits[i].*limit > 0; ++i) {
    const int64_t bands = ceil_div(largest_activation(graph, nodes[i]), limits[i].*limit);
    most = std::max(most, bands);
    if (most <= 1 || !piece_of(graph, nodes[i], {0, 1})) break;
    if (bands > 1 && (i > 0 || (limit == &BandLimits::fast && limits[i].spilled_byte_cost > 0)))
      found.push_back({i + 1, most});
  }
  return found;
}

}  // namespace

std::optional<Ints> split_into_bands(Graph& graph, const std::vector<BandLimits>& limits) {
  constexpr size_t kLongestFastStretch = 48;
  const Uses uses(graph);
  const std::vector<Node> nodes = std::exchange(graph.nodes, {});
  Ints repeats;
  for (std::span rest = nodes; !rest.empty();) {
    const auto own_limits = std::span(limits).last(rest.size());
    const auto writer_of = [&](const Stretch& stretch) {
      return BandWriter(graph, rest.first(stretch.nodes), uses, repeats);
    };
    std::vector<Stretch> stretches = stretches_over(graph, rest, own_limits, &BandLimits::most);
    if (stretches.empty()) {
      stretches = stretches_over(graph, rest.first(std::min(rest.size(), kLongestFastStretch)), own_limits,
                                 &BandLimits::fast);
      const BandLimits& own = own_limits[0];
      if (own.spilled_byte_cost > 0) {
        const auto saving = [&](const Stretch& stretch) {
          return writer_of(stretch).waiting_saved(stretch.bands, own);
        };
        const auto best = std::ranges::max_element(stretches, {}, saving);
        stretches.erase(best != stretches.end() && saving(*best) > 0 ? best + 1 : stretches.begin(),
                        stretches.end());
      } else {
        while (!stretches.empty() &&
               !writer_of(stretches.back()).is_worthwhile(stretches.back().bands, own.fast))
          stretches.pop_back();
      }
    }
    if (stretches.empty()) {
      graph.nodes.push_back(rest[0]);
    } else {
      writer_of(stretches.back()).write(stretches.back().bands);
    }
    rest = rest.subspan(stretches.empty() ? 1 : stretches.back().nodes);
  }
  if (repeats.empty()) return std::nullopt;
  repeats.resize(graph.nodes.size());
  return repeats;
}

}  // namespace staffa
