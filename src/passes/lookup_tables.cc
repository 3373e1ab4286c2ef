// Turns a function of one activation into a table.
#include <cstdlib>
#include <set>

#include "base/arithmetic.h"
#include "ops/clamp.h"
#include "ops/wide.h"
#include "passes/table_target.h"

namespace staffa {
namespace {

constexpr int32_t kKnots = WideLookup::kKnots;

// One way to lay the knots.
struct Polyline {
  WideLookup lookup(const OutputCodes& output) const { return {first, last, spacing, knots, slopes, output}; }
  Attributes attributes() const {
    return {{"first", int64_t{first}},
            {"last", int64_t{last}},
            {"spacing", int64_t{spacing}},
            {"knots", Tensor::from(Type::kUint16, {kKnots}, knots)},
            {"slopes", rescale_table(slopes)}};
  }

  int32_t first;
  int32_t last;
  int32_t spacing;
  std::vector<uint16_t> knots;
  std::vector<Rescale> slopes;
};

class PolylineFitter {
 public:
  explicit PolylineFitter(const TableTarget& target)
      : target_(target),
        from_(target.from()),
        highest_(target.highest_input()),
        output_(target.output()),
        fineness_(target.fineness()) {}

  // Two lines that meet at one knot.
  Polyline straight() const {
    Polyline at_zero = through(from_.zero_point(), from_.zero_point(), 0);
    // A straight line need not be within the output's range at zero.
    const int32_t anchor = nearest_to_middle();
    Polyline at_middle = through(anchor, anchor, 0);
    return largest_error(at_middle) < largest_error(at_zero) ? at_middle : at_zero;
  }

  // The simplest that is as good as rounding allows, or else the one whose largest error is least.
  Polyline best() const {
    Polyline chosen = straight();
    double least = largest_error(chosen);
    const auto attempt = [&](Polyline line) {
      const double error = largest_error(line);
      if (error < least) chosen = std::move(line);
      least = std::min(least, error);
    };
    for (int32_t spacing = 0; least > 1 && kKnots << spacing <= highest_ + 1; ++spacing) {
      // Most functions bend at or around zero, so a knot lies there.
      const int32_t below = from_.zero_point() >> spacing;
      const int32_t above = (highest_ - from_.zero_point()) >> spacing;
      const int32_t first =
          from_.zero_point() - (std::min(below, std::max(kKnots / 2, kKnots - 1 - above)) << spacing);
      for (const bool straddles : {false, true}) {
        attempt(through(first, std::min(first + ((kKnots - 1) << spacing), highest_), spacing, straddles));
      }
    }
    return chosen;
  }

 private:
  double exact(int32_t code) const { return target_.exact(code); }

  int32_t nearest_to_middle() const {
    const auto distance = [&](int32_t code) { return std::abs(2 * exact(code) - output_.high); };
    int32_t nearest = 0;
    for (int32_t code = 0; code <= highest_; code += highest_ / UINT8_MAX)
      nearest = distance(code) < distance(nearest) ? code : nearest;
    return nearest;
  }

  Rescale slope(int32_t from, int32_t to) const {
    const double rise = from == to ? 0 : (exact(to) - exact(from)) * fineness_ / (to - from);
    const Rescale size = make_rescale(std::abs(rise));
    return {rise < 0 ? -size.multiplier : size.multiplier, size.shift};
  }

  // Chords lie on one side of a curve, unless the knots are moved so that they straddle it.
  Polyline through(int32_t first, int32_t last, int32_t spacing, bool straddles = false) const {
    Polyline line{
        first, last, spacing, std::vector<uint16_t>(kKnots), {slope(0, first), slope(last, highest_)}};
    for (int32_t i = 0; i < (first == last ? 1 : kKnots); ++i) {
      const int32_t code = first + (i << spacing);
      const double bend =
          straddles ? exact(code - (1 << spacing)) - 2 * exact(code) + exact(code + (1 << spacing)) : 0;
      line.knots[i] = static_cast<uint16_t>(
          round_to_int(std::clamp<double>(exact(code) - bend / 14, 0, output_.high) * fineness_));
    }
    return line;
  }

  double largest_error(const Polyline& line) const {
    const WideLookup lookup = line.lookup(output_);
    const auto error_at = [&](int32_t code) { return std::abs(lookup(code) - target_.limited(code)); };
    double largest = error_at(highest_);
    for (int32_t code = 0; code < highest_; code += from_.is_wide() ? 61 : 1) {
      largest = std::max(largest, error_at(code));
    }
    for (int32_t code = line.first + (1 << line.spacing) / 2; code < line.last;
         code += std::max((1 << line.spacing) / 2, 1)) {
      largest = std::max(largest, error_at(code));
    }
    return largest;
  }

  const TableTarget& target_;
  const Encoding& from_;
  int32_t highest_;
  OutputCodes output_;
  double fineness_;
};

struct Table {
  std::string op;
  Attributes attributes;
};

// Format 1 has lines for every function. They are only given up where they are far off, which takes a pole, a
// jump or a steep rise.
std::optional<Table> fit_as_format_1(const std::string& op, const TableTarget& target) {
  static const std::set<std::string_view> kSteep = {"Ceil",   "Div",  "Exp",        "Floor",
                                                    "Log",    "Pow",  "Reciprocal", "Round",
                                                    "Shrink", "Sign", "Sqrt",       "ThresholdedRelu"};
  const Polyline line = PolylineFitter(target).best();
  const double far_off = target.output().is_wide ? 16 : 2;
  if (kSteep.contains(op) && !target.is_followed_by(line.lookup(target.output()), far_off))
    return std::nullopt;
  return Table{"WideLookup", line.attributes()};
}

// The cheapest form that is accurate. Nothing when only a whole table is.
std::optional<Table> fit(const Node& node, const TableTarget& target) {
  static const std::set<std::string_view> kSmooth = {"Erf",      "Gelu",  "Mish", "Sigmoid",
                                                     "Softplus", "Swish", "Tanh", "TanhGelu"};
  const PolylineFitter lines(target);
  if (!target.from().is_wide()) return Table{"WideLookup", lines.best().attributes()};
  if (node.attributes.flag(kFormat1Arithmetic)) return fit_as_format_1(node.op, target);
  const auto if_accurate = [&](const Polyline& line, double steps) {
    return target.is_followed_by(line.lookup(target.output()), steps)
               ? std::optional(Table{"WideLookup", line.attributes()})
               : std::nullopt;
  };
  const bool is_smooth = kSmooth.contains(node.op);
  // A curve's slope has only 16 bits, so lines follow a linear function more closely.
  if (!is_smooth && target.output().is_wide) {
    if (auto table = if_accurate(lines.straight(), 1)) return table;
  }
  if (auto curve = fit_curve(target, is_smooth)) return Table{"Curve", std::move(*curve)};
  return if_accurate(lines.best(), target.tolerance());
}

template <typename Code>
Tensor whole_table(const Encoding& from, const Encoding& to, const Clamp& clamp,
                   const RealFunction& function) {
  std::vector<Code> table(from.highest() + 1);
  for (int32_t code = 0; code <= from.highest(); ++code) {
    table[code] = static_cast<Code>(
        to.quantize(clamp(function(static_cast<float>(code - from.zero_point()) * from.scale()))));
  }
  return Tensor::from(from.storage_type(), {from.highest() + 1}, std::move(table));
}

}  // namespace

void make_lookup(Node& node, const Encoding& from, const Encoding& to, const RealFunction& function) {
  const Clamp clamp = Clamp::of(node);
  if (!from.is_wide() && !to.is_wide()) {
    node.op = "Lookup";
    node.attributes = {{"table", whole_table<uint8_t>(from, to, clamp, function)}};
  } else if (std::optional<Table> table = fit(node, TableTarget(from, to, function))) {
    node.op = table->op;
    node.attributes = std::move(table->attributes);
    clamp.store(node);
  } else {
    node.op = "WholeLookup";
    node.attributes = {{"table", whole_table<uint16_t>(from, to, clamp, function)}};
  }
}

}  // namespace staffa
