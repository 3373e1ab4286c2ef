#include "comparison/reading.h"

#include <algorithm>
#include <cmath>

#include "console.h"

namespace staffa::cli {
namespace {

std::unique_ptr<Reading> read_as(OutputKind kind, const OutputExample& example) {
  if (kind == OutputKind::kValues) return std::make_unique<Reading>();
  if (example.numbers.elements.empty()) return nullptr;
  if (kind == OutputKind::kClasses) return read_as_classes(example);
  return kind == OutputKind::kMask ? read_as_mask(example) : read_as_boxes(example, kind);
}

// In the order of OutputKind.
constexpr std::array<std::string_view, kOutputKinds.size()> kNeeds = {
    "",
    "two or more scores along its last axis",
    "the shape [batch, height, width], or that with an axis of classes",
    "the shape [batch, boxes, 5 + classes], with scores from 0 to 1",
    "the shape [batch, 4 + classes, boxes], with scores from 0 to 1",
    "the shape [batch, boxes, 5 + classes], with scores from 0 to 1, and a box for each cell of the input "
    "image at strides of 8, 16, 32 and perhaps 64"};

}  // namespace

std::vector<PartErrors> Reading::errors(const Numbers& a, const Numbers& b) const {
  std::vector<PartErrors> parts(1);
  parts[0].errors.reserve(a.elements.size());
  for (size_t i = 0; i < a.elements.size(); ++i) {
    parts[0].errors.push_back(difference(a.elements[i], b.elements[i]));
    if (std::isfinite(a.elements[i])) parts[0].signal += a.elements[i] * a.elements[i];
  }
  return parts;
}

std::unique_ptr<Reading> choose_reading(OutputExample example, std::optional<OutputKind> stated) {
  example.is_stated = stated.has_value();
  if (stated) {
    if (std::unique_ptr<Reading> reading = read_as(*stated, example)) return reading;
    fail<UsageError>("to be taken for {} it needs {}, and its shape is [{}]", name_of(*stated),
                     kNeeds[static_cast<size_t>(*stated)], fmt::join(example.numbers.shape, ", "));
  }
  using enum OutputKind;
  for (const OutputKind kind : {kYolox, kYolov8, kYolov5, kClasses, kMask}) {
    if (std::unique_ptr<Reading> reading = read_as(kind, example)) return reading;
  }
  return read_as(kValues, example);
}

ChannelAxis::ChannelAxis(const std::vector<int64_t>& shape, size_t axis) {
  for (size_t d = 0; d < shape.size(); ++d)
    (d == axis ? channels : (d < axis ? outer : inner)) *= static_cast<size_t>(shape[d]);
}

size_t ChannelAxis::best(const Numbers& numbers, size_t place, size_t first, size_t end) const {
  size_t found = first;
  for (size_t channel = first; channel < std::min(end, channels); ++channel) {
    if (at(numbers, place, channel) > at(numbers, place, found)) found = channel;
  }
  return found;
}

bool ChannelAxis::holds_probabilities(const Numbers& numbers) const {
  for (size_t place = 0; place < places(); ++place) {
    double sum = 0;
    for (size_t channel = 0; channel < channels; ++channel) sum += at(numbers, place, channel);
    if (!(std::abs(sum - 1) < 0.05)) return false;
  }
  return std::ranges::all_of(numbers.elements, is_probability);
}

}  // namespace staffa::cli
