// A small network with seeded inputs and weights, which runs on any runtime.
#pragma once

#include <any>
#include <deque>
#include <random>

#include "staffa/staffa.hpp"

namespace staffa::cli {

class Trial {
 public:
  using Sizes = std::vector<int64_t>;
  using Attributes = std::map<std::string, Builder::Attribute>;

  // These give a tensor's name.
  std::string input(const Sizes& shape);
  std::string halves(const Sizes& shape);
  std::string indices(std::vector<int32_t> values, const Sizes& shape);
  // Scaled so that a layer's outputs are about as large as its inputs.
  std::string weights(const Sizes& shape, float gain = 1);
  std::string integers(const Sizes& values);
  std::string node(const std::string& op, const std::vector<std::string>& inputs,
                   const Attributes& attributes = {});
  // An operator of the domain "staffa".
  std::string own_node(const std::string& op, const std::vector<std::string>& inputs,
                       const Attributes& attributes = {});
  // Its last inputs and outputs are `caches` states, which grow along the open size of `shape`.
  void caching_node(const std::string& op, std::vector<std::string> inputs, int caches, const Sizes& shape,
                    const Attributes& attributes);
  // Makes it a further output, which is not compared.
  void keep(const std::string& name) { kept_.push_back(name); }
  // States a signed encoding from -`reach` to `reach`. The model is then used as it is, and not quantised.
  std::string encoded(const std::string& x, int bits, float reach);
  // A MatMulNBits with 4-bit weights.
  std::string block_product(const std::string& x, int64_t rows, int64_t depth);
  // A product with a matrix that is packed for the DSP.
  std::string packed_product(const std::string& x, int64_t rows, int64_t depth, int32_t bits,
                             bool for_matrix_unit = false);

  // The last node gives the output. With 8 or 16 bits the model is quantised, and with 32 it is not.
  Model model(int bits);
  // Its inputs are bound, to this trial's memory.
  Session open(const Model& model, const std::string& runtime) const;
  const std::deque<Sizes>& input_shapes() const { return shapes_; }

 private:
  std::string new_name() { return "t" + std::to_string(++names_); }
  template <typename T>
  std::string input_of(std::vector<T> values, const Sizes& shape);
  std::vector<float> seeded(const Sizes& shape, float largest);
  void bind(SessionRef session) const;

  Builder builder_{23};
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): reports must compare.
  int names_ = 0;
  bool states_encodings_ = false;
  std::string last_;
  std::deque<Sizes> shapes_;
  std::vector<std::string> kept_;
  std::vector<std::pair<std::string, std::string>> caches_;
  std::deque<std::any> values_;
  std::deque<Weights> packed_;
  std::vector<staffa_tensor> inputs_;
};

}  // namespace staffa::cli
