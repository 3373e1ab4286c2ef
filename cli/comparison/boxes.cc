// The heads of YOLO-style detectors, judged by the boxes that they give after non-maximum suppression.
#include <algorithm>
#include <cmath>

#include "comparison/reading.h"
#include "console.h"

namespace staffa::cli {
namespace {

constexpr size_t kCoordinates = 4;  // The centre's x and y, the width and the height.
constexpr double kSuppressingOverlap = 0.45;
constexpr double kMatchingOverlap = 0.5;
constexpr size_t kMostBoxes = 300;
constexpr size_t kFewestCandidates = 100;  // In a head that the user has not named.

struct Box {
  double area() const { return (edges[2] - edges[0]) * (edges[3] - edges[1]); }

  std::array<double, 4> edges;  // Left, top, right and bottom.
  double score = 0;
  size_t label = 0;
};

// Intersection over union, and 0 for boxes of different classes.
double overlap_of(const Box& a, const Box& b) {
  const auto shared = [&](size_t axis) {
    return std::min(a.edges[axis + 2], b.edges[axis + 2]) - std::max(a.edges[axis], b.edges[axis]);
  };
  if (a.label != b.label || !(shared(0) > 0 && shared(1) > 0)) return 0;
  return shared(0) * shared(1) / (a.area() + b.area() - shared(0) * shared(1));
}

// YOLOX's boxes are relative to their cells.
struct GridCell {
  double x;
  double y;
  double stride;
};

// Empty unless the grids over the image have `count` cells.
std::vector<GridCell> grid_cells(std::array<int64_t, 2> image_size, size_t count) {
  std::vector<GridCell> cells;
  for (int64_t stride = 8; stride <= 64 && cells.size() < count; stride *= 2) {
    for (int64_t y = 0; y * stride < image_size[0]; ++y) {
      for (int64_t x = 0; x * stride < image_size[1]; ++x)
        cells.push_back({static_cast<double>(x), static_cast<double>(y), static_cast<double>(stride)});
    }
  }
  return cells.size() == count ? cells : std::vector<GridCell>();
}

struct HeadLayout {
  // Before the classes' scores, YOLOv5 and YOLOX have one for there being any object.
  size_t first_class() const { return kCoordinates + (kind == OutputKind::kYolov8 ? 0 : 1); }

  OutputKind kind;
  size_t axis;        // The one along a candidate's numbers.
  size_t scores_end;  // After the scores there may be key points, or a mask's coefficients.
  size_t columns;
  std::vector<GridCell> cells;
};

class BoxReading : public Reading {
 public:
  BoxReading(HeadLayout layout, double threshold) : layout_(std::move(layout)), threshold_(threshold) {}

  OutputKind kind() const override { return layout_.kind; }

  std::string meaning() const override {
    const size_t classes = std::max<size_t>(layout_.scores_end - layout_.first_class(), 1);
    const bool is_v5 = layout_.kind == OutputKind::kYolov5;
    return fmt::format("a {} head with {} class{}",
                       layout_.kind == OutputKind::kYolox ? "YOLOX" : (is_v5 ? "YOLOv5" : "YOLOv8"), classes,
                       classes == 1 ? "" : "es");
  }

  void tally(const Numbers& a, const Numbers& b) override {
    const ChannelAxis head = head_of(a);
    for (int64_t image = 0; image < a.shape[0]; ++image)
      match(detections(a, head, image), detections(b, head, image));
  }

  std::vector<Figure> figures() const override {
    return {{"boxes_a", in_a_, true},
            {"boxes_b", in_b_, true},
            {"matched_boxes", matched_, true},
            {"box_iou", overlaps_ / matched_}};
  }

  std::string verdict() const override {
    if (in_a_ + in_b_ == 0) return fmt::format("Neither finds a box with a score of {} or more.", threshold_);
    const std::string overlap =
        matched_ > 0 ? fmt::format(", with a mean IoU of {:.3f}", overlaps_ / matched_) : "";
    return fmt::format("B matches {:.0f} of A's {:.0f} box{}{}, and has {:.0f} more of its own.", matched_,
                       in_a_, in_a_ == 1 ? "" : "es", overlap, in_b_ - matched_);
  }

  std::vector<std::string> part_names() const override {
    std::vector<std::string> names = {"boxes", "scores", "other values"};
    names.resize(layout_.scores_end < layout_.columns ? 3 : 2);
    return names;
  }

  // Candidates count by their scores in A, so that the background's boxes have no say.
  std::vector<PartErrors> errors(const Numbers& a, const Numbers& b) const override {
    const ChannelAxis head = head_of(a);
    std::vector<PartErrors> parts(part_names().size());
    const auto add = [](PartErrors& part, double due, double given) {
      part.errors.push_back(difference(due, given));
      part.signal += std::isfinite(due) ? due * due : 0;
    };
    for (size_t place = 0; place < head.places(); ++place) {
      const Box due = box_at(a, head, place);
      add_edge_errors(parts[0], due, box_at(b, head, place));
      const size_t first = std::min(layout_.first_class(), layout_.scores_end - 1);
      for (size_t column = first; column < layout_.scores_end; ++column)
        add(parts[1], score_at(a, head, place, column), score_at(b, head, place, column));
      for (size_t column = layout_.scores_end; column < layout_.columns; ++column)
        add(parts[2], due.score * head.at(a, place, column), due.score * head.at(b, place, column));
    }
    return parts;
  }

 private:
  ChannelAxis head_of(const Numbers& numbers) const {
    const ChannelAxis head(numbers.shape, layout_.axis);
    if (head.channels != layout_.columns ||
        (!layout_.cells.empty() && numbers.shape[1] != std::ssize(layout_.cells))) {
      fail("its shape is now [{}], which does not fit {} as in the first sample. Give samples of one size",
           fmt::join(numbers.shape, ", "), meaning());
    }
    return head;
  }

  double score_at(const Numbers& numbers, const ChannelAxis& head, size_t place, size_t column) const {
    const bool has_objectness = layout_.first_class() > kCoordinates && column > kCoordinates;
    return head.at(numbers, place, column) * (has_objectness ? head.at(numbers, place, kCoordinates) : 1);
  }

  Box box_at(const Numbers& numbers, const ChannelAxis& head, size_t place) const {
    Box box{};
    for (const size_t axis : {0, 1}) {
      double centre = head.at(numbers, place, axis);
      double size = head.at(numbers, place, axis + 2);
      if (!layout_.cells.empty()) {
        const GridCell& cell = layout_.cells[place % layout_.cells.size()];
        centre = (centre + (axis == 0 ? cell.x : cell.y)) * cell.stride;
        size = std::exp(size) * cell.stride;
      }
      box.edges[axis] = centre - size / 2;
      box.edges[axis + 2] = centre + size / 2;
    }
    box.label = head.best(numbers, place, std::min(layout_.first_class(), layout_.scores_end - 1),
                          layout_.scores_end);
    box.score = score_at(numbers, head, place, box.label);
    return box;
  }

  // An edge's error is a fraction of the box's size. A box loses about the sum of the four from its overlap,
  // and the square of that sum is about three times the sum of their squares.
  static void add_edge_errors(PartErrors& part, const Box& due, const Box& given) {
    for (size_t edge = 0; edge < 4; ++edge) {
      const double size = due.edges[edge % 2 + 2] - due.edges[edge % 2];
      const double weight = std::sqrt(3) * due.score / size;
      const bool counts = size > 0 && weight > 0 && std::isfinite(weight);
      part.errors.push_back(counts ? weight * difference(due.edges[edge], given.edges[edge]) : 0);
    }
    if (std::isfinite(due.score)) part.signal += due.score * due.score;
  }

  // Best first.
  std::vector<Box> detections(const Numbers& numbers, const ChannelAxis& head, size_t image) const {
    const size_t count = head.places() / static_cast<size_t>(numbers.shape[0]);
    std::vector<Box> candidates;
    for (size_t place = image * count; place < (image + 1) * count; ++place) {
      const Box box = box_at(numbers, head, place);
      if (box.score >= threshold_ && box.area() > 0 && std::isfinite(box.area())) candidates.push_back(box);
    }
    std::ranges::stable_sort(candidates, std::greater(), &Box::score);
    std::vector<Box> kept;
    for (const Box& box : candidates) {
      const auto suppresses = [&](const Box& better) {
        return overlap_of(better, box) > kSuppressingOverlap;
      };
      if (kept.size() < kMostBoxes && std::ranges::none_of(kept, suppresses)) kept.push_back(box);
    }
    return kept;
  }

  void match(const std::vector<Box>& in_a, std::vector<Box> in_b) {
    in_a_ += static_cast<double>(in_a.size());
    in_b_ += static_cast<double>(in_b.size());
    for (const Box& due : in_a) {
      const auto best = std::ranges::max_element(in_b, {}, [&](const Box& b) { return overlap_of(due, b); });
      if (best == in_b.end() || overlap_of(due, *best) < kMatchingOverlap) continue;
      ++matched_;
      overlaps_ += overlap_of(due, *best);
      in_b.erase(best);
    }
  }

  HeadLayout layout_;
  double threshold_;
  double in_a_ = 0;
  double in_b_ = 0;
  double matched_ = 0;
  double overlaps_ = 0;
};

}  // namespace

std::unique_ptr<Reading> read_as_boxes(const OutputExample& example, OutputKind layout) {
  const Numbers& numbers = example.numbers;
  const std::vector<int64_t>& shape = numbers.shape;
  if (shape.size() != 3 || !numbers.is_real) return nullptr;
  // Some exports of YOLOv8 are transposed, and only the user can tell those from YOLOv5.
  const bool is_by_rows = layout != OutputKind::kYolov8 || (example.is_stated && shape[1] > shape[2]);
  const ChannelAxis head(shape, is_by_rows ? 2 : 1);
  const auto holds = [&](size_t column, const auto& test) {
    for (size_t place = 0; place < head.places(); ++place) {
      if (!test(head.at(numbers, place, column))) return false;
    }
    return true;
  };
  HeadLayout found{layout, is_by_rows ? 2U : 1U, kCoordinates, head.channels};
  while (found.scores_end < head.channels && holds(found.scores_end, is_probability)) ++found.scores_end;
  if (found.scores_end == kCoordinates) return nullptr;

  const auto candidates = static_cast<size_t>(shape[is_by_rows ? 1 : 2]);
  const auto is_size = [](double value) { return value >= 0; };
  bool is_evident = candidates >= std::max(kFewestCandidates, head.channels) &&
                    !std::ranges::all_of(numbers.elements, is_probability);
  if (layout == OutputKind::kYolox) {
    if (example.image_size) found.cells = grid_cells(*example.image_size, candidates);
    if (found.cells.empty()) return nullptr;
    const auto is_logarithm = [](double value) { return std::abs(value) < 12; };
    is_evident &= holds(0, is_logarithm) && holds(2, is_logarithm) && holds(3, is_logarithm);
  } else {
    is_evident &= holds(2, is_size) && holds(3, is_size);
  }
  if (!example.is_stated && !is_evident) return nullptr;
  return std::make_unique<BoxReading>(std::move(found), example.score_threshold);
}

}  // namespace staffa::cli
