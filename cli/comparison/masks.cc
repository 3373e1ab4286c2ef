// Segmentation masks, judged by intersection over union.
#include <algorithm>
#include <cmath>

#include "comparison/reading.h"
#include "console.h"

namespace staffa::cli {
namespace {

// Unless the user says so, a smaller image is taken for features, and so is one with more channels.
constexpr int64_t kLeastMaskSide = 32;
constexpr size_t kMostClassLogits = 31;

enum class MaskForm : uint8_t { kProbability, kLogit, kClassScores, kLabels };

class MaskReading : public Reading {
 public:
  MaskReading(MaskForm form, size_t axis, size_t channels) : form_(form), axis_(axis), channels_(channels) {}

  OutputKind kind() const override { return OutputKind::kMask; }

  std::string meaning() const override {
    if (form_ == MaskForm::kLabels) return "a mask that holds each pixel's class";
    if (form_ == MaskForm::kClassScores) return fmt::format("a mask with scores for {} classes", channels_);
    return fmt::format("a mask that is set above {}", form_ == MaskForm::kProbability ? 0.5 : 0);
  }

  void tally(const Numbers& a, const Numbers& b) override {
    const ChannelAxis classes(a.shape, axis_);
    for (size_t place = 0; place < classes.places() && classes.channels > 0; ++place) {
      const double in_a = label(a, classes, place);
      const double in_b = label(b, classes, place);
      ++by_label_[in_a].either;
      ++(in_a == in_b ? by_label_[in_a].both : by_label_[in_b].either);
      ++pixels_;
    }
  }

  std::vector<Figure> figures() const override {
    return {{"mask_iou", overlap()}, {"pixel_agreement", pixel_agreement()}};
  }

  std::string verdict() const override {
    if (std::isnan(overlap())) return "Both masks are empty.";
    return fmt::format("The masks overlap by {:.3f} ({}), and {:.2f}% of the pixels agree.", overlap(),
                       has_background() ? "IoU" : "mean IoU", 100 * pixel_agreement());
  }

 private:
  struct PixelCounts {
    double both = 0;
    double either = 0;
  };

  double label(const Numbers& numbers, const ChannelAxis& classes, size_t place) const {
    if (form_ == MaskForm::kClassScores) return static_cast<double>(classes.best(numbers, place));
    const double value = classes.at(numbers, place, 0);
    if (form_ == MaskForm::kLabels) return std::isnan(value) ? -1 : value;
    return value > (form_ == MaskForm::kProbability ? 0.5 : 0) ? 1 : 0;
  }

  bool has_background() const { return form_ == MaskForm::kProbability || form_ == MaskForm::kLogit; }

  // The mean over the classes that either mask has.
  double overlap() const {
    double sum = 0;
    double classes = 0;
    for (const auto& [name, counts] : by_label_) {
      if (name == 0 && has_background()) continue;
      sum += counts.both / counts.either;
      ++classes;
    }
    return sum / classes;
  }

  double pixel_agreement() const {
    double agreed = 0;
    for (const auto& entry : by_label_) agreed += entry.second.both;
    return agreed / pixels_;
  }

  MaskForm form_;
  size_t axis_;
  size_t channels_;
  std::map<double, PixelCounts> by_label_;
  double pixels_ = 0;
};

// A mask is sure of most of its pixels, which a picture or a depth map is not.
bool is_mostly_decided(const Numbers& numbers, MaskForm form) {
  const auto decided = std::ranges::count_if(numbers.elements, [&](double value) {
    return form == MaskForm::kProbability ? std::abs(value - 0.5) > 0.4 : std::abs(value) > 2;
  });
  return 2 * decided > std::ssize(numbers.elements) &&
         (form == MaskForm::kProbability || std::ranges::min(numbers.elements) < -2);
}

}  // namespace

std::unique_ptr<Reading> read_as_mask(const OutputExample& example) {
  const Numbers& numbers = example.numbers;
  const std::vector<int64_t>& shape = numbers.shape;
  if (shape.size() != 3 && shape.size() != 4) return nullptr;
  // With three axes there is none for the classes.
  const size_t axis = shape.size() == 4 && shape[1] <= shape[3] ? 1 : 3;
  const ChannelAxis classes(shape, axis);
  const size_t height_axis = axis == 1 ? 2 : 1;
  bool is_evident = std::min(shape[height_axis], shape[height_axis + 1]) >= kLeastMaskSide;
  MaskForm form = MaskForm::kLabels;
  if (classes.channels > 1) {
    form = MaskForm::kClassScores;
    // Three channels are more often a picture.
    is_evident &= numbers.is_real && (classes.holds_probabilities(numbers) ||
                                      (classes.channels != 3 && classes.channels <= kMostClassLogits));
  } else if (numbers.is_real) {
    form = std::ranges::all_of(numbers.elements, is_probability) ? MaskForm::kProbability : MaskForm::kLogit;
    // With three axes, logits are more often a sequence's.
    is_evident &= is_mostly_decided(numbers, form) && (shape.size() == 4 || form == MaskForm::kProbability);
  }
  return example.is_stated || is_evident ? std::make_unique<MaskReading>(form, axis, classes.channels)
                                         : nullptr;
}

}  // namespace staffa::cli
