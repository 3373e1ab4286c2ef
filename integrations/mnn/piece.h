// A piece is a run of consecutive operators, which is written out as a small MNN model and run in one call.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <span>
#include <string>

#include "host.h"

namespace staffa::mnn {

// As MNN presents it in one resize. Its table lasts only until the application releases the model.
struct Operator {
  const Op* op;
  Tensors inputs;
  Tensors outputs;
  std::vector<bool> constant_inputs;
  std::vector<int> later_reads;         // Of each output, by any backend.
  bool follows_outside_reader = false;  // Another backend has just read a result, so a piece must end there.
};

struct Value {
  enum class Role : uint8_t { kInput, kConstant, kInternal, kOutput };

  Tensor* tensor;
  Role role;
  std::string name;
  size_t writer = 0;  // Among the piece's operators.
};

class Piece {
 public:
  // With `gives_all`, every result is an output, whether or not anything reads it later.
  explicit Piece(std::span<const Operator> operators, bool gives_all = false);

  // A tensor that is written again in place is a new value each time.
  const std::vector<Value>& values() const { return values_; }
  std::vector<const Value*> values(Value::Role role) const;
  size_t size() const { return steps_.size(); }

  // The rest read the operators' tables, so they serve only during a resize.
  // What it is called in `net`.
  std::string operator_name(size_t index) const;
  // Equal for pieces that differ at most in their inputs' sizes.
  std::string signature() const;
  // Where its weights are, if not in the model's own file.
  std::string external_file() const;

  // For Staffa, the inputs' sizes are open and tensors keep their scales. For MNN, all is fixed and in
  // floats.
  enum class Reader : uint8_t { kStaffa, kMnn };
  flatbuffers::DetachedBuffer net(Reader reader) const;

 private:
  struct Step {
    const Op* op;
    std::vector<int32_t> reads;
    std::vector<int32_t> writes;
  };

  std::vector<Value> values_;
  std::vector<Step> steps_;
};

// Runs one piece on the tensors' memory, wherever MNN has put that since the last run.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void run(const Piece& piece) = 0;
  // Computes only this value, into its tensor. It is slow, and serves MNN's callbacks between operators.
  virtual void compute(const Piece& piece, const Value& value) = 0;
};

}  // namespace staffa::mnn
