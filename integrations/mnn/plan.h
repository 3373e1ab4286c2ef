// Cuts the operators of one of MNN's sessions into pieces, and runs each when MNN reaches its last operator.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "staffa_runner.h"

namespace staffa::mnn {

class Plan {
 public:
  explicit Plan(SessionOptions options) : options_(std::move(options)) {}

  // A resize: MNN presents every operator in order, and `add` gives its position.
  void begin();
  size_t add(const Op* op, const Tensors& inputs, const Tensors& outputs, std::vector<bool> constant_inputs);
  // Gives the tensors that never leave their piece, and so need no memory.
  std::set<Tensor*> finish();
  // MNN is about to free or move the tensors.
  void forget_tensors();

  void execute(size_t position);
  // MNN copies a module's input only if it is another tensor than last time. Its loops change their counter
  // in place, so an input that it has not copied for this run is copied here.
  void note_written(const Tensor* tensor);
  void refresh(Tensor* copy, const Tensor* input);
  void end_run();
  // Computes the tensor if its piece does not give it, or has not run yet.
  void bring_up_to_date(const Tensor* tensor);

 private:
  struct Stage {
    size_t first;
    Piece piece;
    std::shared_ptr<Runner> runner;
    bool is_pending = false;  // MNN has passed some of its operators, but not the last.
  };

  std::vector<std::span<const Operator>> runs() const;
  bool is_refused(const Operator& candidate) const { return refusals_.contains(candidate.op); }
  std::shared_ptr<StaffaRunner> compile(std::span<const Operator> run);
  void refuse_at_fault(std::span<const Operator> run, const std::string& reason);
  void report_refusals() const;

  SessionOptions options_;
  std::vector<Operator> operators_;  // During a resize.
  std::map<const Tensor*, int> reads_due_;
  std::map<const Op*, std::string> refusals_;  // They last, so that a resize does not repeat the search.
  std::map<std::string, std::shared_ptr<StaffaRunner>> runners_;  // By signature.
  // For the rest. Another thread may read a module's earlier results while it runs.
  std::recursive_mutex mutex_;
  std::vector<Stage> stages_;
  bool is_resized_ = false;
  std::set<const Tensor*> written_;
  size_t position_ = 0;
  bool is_busy_ = false;
};

}  // namespace staffa::mnn
