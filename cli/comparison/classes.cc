// Class scores, judged by top-1 agreement.
#include <cmath>

#include "comparison/reading.h"
#include "console.h"

namespace staffa::cli {
namespace {

class ClassReading : public Reading {
 public:
  ClassReading(size_t axis, int64_t classes) : axis_(axis), classes_(classes) {}

  OutputKind kind() const override { return OutputKind::kClasses; }
  std::string meaning() const override { return fmt::format("the scores of {} classes", classes_); }

  void tally(const Numbers& a, const Numbers& b) override {
    const ChannelAxis classes(a.shape, axis_);
    for (size_t place = 0; place < classes.places() && classes.channels > 0; ++place) {
      agreed_ += classes.best(a, place) == classes.best(b, place) ? 1 : 0;
      ++predictions_;
    }
  }

  std::vector<Figure> figures() const override {
    return {{"top1_agreement", agreed_ / predictions_}, {"predictions", predictions_, true}};
  }

  std::string verdict() const override {
    if (predictions_ == 0) return "";
    // Rounded down, so that only full agreement reads as 100%.
    return fmt::format("Top-1 agreement is {:.1f}%: {:.0f} of {}.",
                       std::floor(1000 * agreed_ / predictions_) / 10, agreed_,
                       count_of(static_cast<size_t>(predictions_), "prediction"));
  }

 private:
  size_t axis_;
  int64_t classes_;
  double agreed_ = 0;
  double predictions_ = 0;
};

}  // namespace

std::unique_ptr<Reading> read_as_classes(const OutputExample& example) {
  const std::vector<int64_t>& shape = example.numbers.shape;
  if (shape.empty()) return nullptr;
  // A pooled image keeps its axes: [1, 1000, 1, 1].
  const bool is_pooled = shape.size() == 4 && shape[2] == 1 && shape[3] == 1;
  const size_t axis = is_pooled ? 1 : shape.size() - 1;
  if (shape[axis] < 2) return nullptr;
  const bool is_evident =
      example.numbers.is_real &&
      (shape.size() == 2 || is_pooled ||
       (shape.size() < 4 && ChannelAxis(shape, axis).holds_probabilities(example.numbers)));
  return example.is_stated || is_evident ? std::make_unique<ClassReading>(axis, shape[axis]) : nullptr;
}

}  // namespace staffa::cli
