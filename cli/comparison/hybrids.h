// A hybrid runs its first layers as B does, and the rest as A does. With none it is A, and with all it is B.
#pragma once

#include <set>

#include "comparison/subjects.h"

namespace staffa::cli {

class Hybrids {
 public:
  // It measures A and B themselves.
  Hybrids(Subjects& subjects, std::span<const size_t> samples, const Comparison& comparison);

  // Each hybrid is named by how many of the comparison's layers it takes from B.
  void measure(std::span<const size_t> cuts);

  // For each part of the outputs, the energy of the difference between two measured hybrids over that of A's
  // values. It is 0 for an output that has changed its shape.
  std::vector<double> distances(size_t from, size_t to) const;
  const std::set<size_t>& reshaped_outputs() const { return reshaped_outputs_; }

 private:
  // A part's errors, added into a few thousand sums with random signs. That keeps the distance between two
  // of them to about 2%, in a small fraction of the memory.
  struct Sketch {
    static Sketch of(const std::vector<double>& errors);
    bool operator==(const Sketch&) const = default;

    std::vector<float> sums;
    bool is_finite = true;
  };
  using Sketches = std::vector<std::vector<Sketch>>;  // By sample and part.

  struct StoredTensor {
    staffa_type type;
    std::vector<int64_t> shape;
    std::vector<std::byte> bytes;
  };
  using Tensors = std::map<std::string, StoredTensor>;

  std::vector<Sketch> sketch_outputs(const Session& session, size_t sample);
  Sketches sketch_second_model();
  std::vector<Tensors> record(size_t side, const std::set<std::string>& tensors);
  std::vector<Tensors> record_handovers(const std::vector<Model>& rests);
  Model rest_of_first_model(size_t cut) const;

  Subjects& subjects_;
  std::span<const size_t> samples_;
  const Comparison& comparison_;
  std::vector<Tensors> inputs_;  // These two are A's, by sample.
  std::vector<std::vector<Numbers>> outputs_;
  std::vector<std::vector<double>> signals_;  // By sample and part.
  std::vector<size_t> part_outputs_;
  std::map<size_t, Sketches> sketches_;  // By cut.
  std::set<size_t> reshaped_outputs_;
};

}  // namespace staffa::cli
