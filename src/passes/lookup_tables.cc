// Turns a function of one activation into a table.
#include <cstdlib>

#include "base/arithmetic.h"
#include "ops/clamp.h"
#include "ops/wide.h"
#include "passes/fixed_point_rules.h"

namespace staffa {
namespace {

constexpr int32_t kKnots = WideLookup::kKnots;

// One way to lay the knots.
struct Polyline {
  WideLookup lookup(const OutputCodes& output) const { return {first, last, spacing, knots, slopes, output}; }

  int32_t first;
  int32_t last;
  int32_t spacing;
  std::vector<uint16_t> knots;
  std::vector<Rescale> slopes;
};

class PolylineFitter {
 public:
  PolylineFitter(const Encoding& from, const Encoding& to, const RealFunction& function)
      : from_(from),
        to_(to),
        function_(function),
        highest_(static_cast<int32_t>(from.highest())),
        output_{0, 0, static_cast<int32_t>(to.highest()), to.is_wide()},
        fineness_(to.is_wide() ? 1 : 256) {}

  // The simplest that is as good as rounding allows, or else the one whose largest error is least.
  Polyline best() const {
    Polyline chosen = through(from_.zero_point(), from_.zero_point(), 0);
    double least = largest_error(chosen);
    const auto attempt = [&](Polyline line) {
      const double error = largest_error(line);
      if (error < least) chosen = std::move(line);
      least = std::min(least, error);
    };
    // A straight line need not be within the output's range at zero.
    const int32_t anchor = nearest_to_middle();
    attempt(through(anchor, anchor, 0));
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
  // In the output's codes, not rounded, and limited only to keep it finite.
  double exact(int32_t code) const {
    const double steps =
        function_(static_cast<float>(code - from_.zero_point()) * from_.scale()) / double{to_.scale()};
    return (steps == steps ? std::clamp(steps, -0x1p40, 0x1p40) : 0) + to_.zero_point();
  }

  double limited(int32_t code) const { return std::clamp<double>(exact(code), 0, output_.high); }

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
    const auto error_at = [&](int32_t code) { return std::abs(lookup(code) - limited(code)); };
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

  const Encoding& from_;
  const Encoding& to_;
  const RealFunction& function_;
  int32_t highest_;
  OutputCodes output_;
  double fineness_;
};

}  // namespace

void make_lookup(Node& node, const Encoding& from, const Encoding& to, const RealFunction& function) {
  const Clamp clamp = Clamp::of(node);
  if (from.is_wide() || to.is_wide()) {
    const Polyline line = PolylineFitter(from, to, function).best();
    node.op = "WideLookup";
    node.attributes = {{"first", int64_t{line.first}},
                       {"last", int64_t{line.last}},
                       {"spacing", int64_t{line.spacing}},
                       {"knots", Tensor::from(Type::kUint16, {kKnots}, line.knots)},
                       {"slopes", rescale_table(line.slopes)}};
    clamp.store(node);
    return;
  }
  std::vector<uint8_t> table(kKnots);
  for (int code = 0; code < kKnots; ++code) {
    table[code] = static_cast<uint8_t>(
        to.quantize(clamp(function(static_cast<float>(code - from.zero_point()) * from.scale()))));
  }
  node.op = "Lookup";
  node.attributes = {{"table", Tensor::from(Type::kUint8, {kKnots}, std::move(table))}};
}

}  // namespace staffa
