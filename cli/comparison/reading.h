// What an output means, which decides how its two versions are compared.
#pragma once

#include <optional>

#include "comparison/numbers.h"
#include "options.h"

namespace staffa::cli {

// In the order of kOutputKinds.
enum class OutputKind : uint8_t { kValues, kClasses, kMask, kYolov5, kYolov8, kYolox };

inline std::string_view name_of(OutputKind kind) { return kOutputKinds[static_cast<size_t>(kind)]; }

// A measure that users judge an output by, such as top-1 agreement.
struct Figure {
  std::string key;  // In JSON.
  double value = 0;
  bool is_count = false;
};

// How far one part of an output lies from A's. The sum of the squared errors over `signal` can be weighed
// against that of any other part.
struct PartErrors {
  std::vector<double> errors;
  double signal = 0;
};

// This one takes an output for plain values. Both tensors that a method is given have the same shape.
class Reading {
 public:
  virtual ~Reading() = default;

  virtual OutputKind kind() const { return OutputKind::kValues; }
  // What follows "It was taken for".
  virtual std::string meaning() const { return "plain values"; }

  // Counts one sample towards the figures.
  virtual void tally(const Numbers& /*a*/, const Numbers& /*b*/) {}
  virtual std::vector<Figure> figures() const { return {}; }
  // The figures as a sentence, or "".
  virtual std::string verdict() const { return ""; }

  // Parts have scales of their own, as a detector's boxes and its scores do. A sole part has no name.
  virtual std::vector<std::string> part_names() const { return {""}; }
  virtual std::vector<PartErrors> errors(const Numbers& a, const Numbers& b) const;
};

// What a reading is chosen from: A's output for the first sample.
struct OutputExample {
  const Numbers& numbers;
  bool is_stated = false;  // The user named the kind, so that only the shape has to fit.
  std::optional<std::array<int64_t, 2>> image_size;  // The height and width of the model's first image.
  double score_threshold = 0;
};

// These give null where the example does not have that form.
std::unique_ptr<Reading> read_as_classes(const OutputExample& example);
std::unique_ptr<Reading> read_as_mask(const OutputExample& example);
std::unique_ptr<Reading> read_as_boxes(const OutputExample& example, OutputKind layout);

// The first kind that fits, or else the stated one. It fails if that does not fit.
std::unique_ptr<Reading> choose_reading(OutputExample example, std::optional<OutputKind> stated);

// An output as [outer, channels, inner], for choosing among the channels.
struct ChannelAxis {
  ChannelAxis(const std::vector<int64_t>& shape, size_t axis);

  size_t places() const { return outer * inner; }
  double at(const Numbers& numbers, size_t place, size_t channel) const {
    return numbers.elements[(place / inner * channels + channel) * inner + place % inner];
  }
  // The first of the largest, from channel `first` up to `end`.
  size_t best(const Numbers& numbers, size_t place, size_t first = 0, size_t end = SIZE_MAX) const;
  bool holds_probabilities(const Numbers& numbers) const;

  size_t outer = 1;
  size_t channels = 1;
  size_t inner = 1;
};

// With some room, since A may be quantised too.
inline bool is_probability(double value) { return value >= -0.02 && value <= 1.02; }

}  // namespace staffa::cli
