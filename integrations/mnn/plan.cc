#include "plan.h"

#include <algorithm>
#include <utility>

#include "cpu_runner.h"
#include "settings.h"

namespace staffa::mnn {
namespace {

// Whether the operators are at fault, and not the machine or the list of runtimes.
bool is_refusal(const Exception& error) {
  return error.status() == STAFFA_UNSUPPORTED || error.status() == STAFFA_INVALID_MODEL ||
         error.status() == STAFFA_INVALID_ARGUMENT;
}

// The reader lists each node on a line of its own, and ends with advice for the command line.
std::string reason_in(const std::string& message) {
  const size_t list = message.find(":\n  ");
  if (list == std::string::npos) return message;
  return message.substr(list + 4, message.find('\n', list + 4) - (list + 4));
}

// A runner copies tensors through MNN, which asks the backend for them in turn.
class Busy {
 public:
  explicit Busy(bool& flag) : flag_(flag) { flag_ = true; }
  ~Busy() { flag_ = false; }

 private:
  bool& flag_;
};

}  // namespace

void Plan::begin() {
  operators_.clear();
  reads_due_.clear();
}

size_t Plan::add(const Op* op, const Tensors& inputs, const Tensors& outputs,
                 std::vector<bool> constant_inputs) {
  Operator& added = operators_.emplace_back(Operator{op, inputs, outputs, std::move(constant_inputs)});
  // MNN does not show the backend what runs elsewhere, but it counts each tensor's readers down.
  added.follows_outside_reader = std::ranges::any_of(
      reads_due_, [](const auto& due) { return due.first->description().reads_left < due.second; });
  if (added.follows_outside_reader) reads_due_.clear();
  for (const Tensor* input : inputs) {
    if (const auto due = reads_due_.find(input); due != reads_due_.end() && --due->second == 0)
      reads_due_.erase(due);
  }
  for (const Tensor* output : outputs) {
    const int reads = output->description().reads_left - static_cast<int>(std::ranges::count(inputs, output));
    added.later_reads.push_back(reads);
    if (reads > 0) reads_due_[output] = reads;
  }
  return operators_.size() - 1;
}

std::vector<std::span<const Operator>> Plan::runs() const {
  std::vector<std::span<const Operator>> found;
  for (size_t first = 0, end = 1; end <= operators_.size(); ++end) {
    if (end < operators_.size() && !operators_[end].follows_outside_reader &&
        is_refused(operators_[end]) == is_refused(operators_[first]))
      continue;
    found.push_back(std::span(operators_).subspan(first, end - first));
    first = end;
  }
  return found;
}

// Null if that has refused some of the operators.
std::shared_ptr<StaffaRunner> Plan::compile(std::span<const Operator> run) {
  const Piece piece(run);
  std::shared_ptr<StaffaRunner>& runner = runners_[piece.signature()];
  bool is_opening = false;
  try {
    if (!runner) {
      Model model = open_piece(piece);
      is_opening = true;
      runner = std::make_shared<StaffaRunner>(std::move(model), options_);
      is_opening = false;
    }
    const std::map<size_t, std::string> refused = runner->examine(piece, run.size() == operators_.size());
    for (const auto& [index, reason] : refused) refusals_[run[index].op] = reason;
    if (!refused.empty()) return nullptr;
    runner->prepare();
    return runner;
  } catch (const Exception& error) {
    if (is_opening || !is_refusal(error)) throw;
    refuse_at_fault(run, error.what());
    return nullptr;
  }
}

void Plan::refuse_at_fault(std::span<const Operator> run, const std::string& reason) {
  const size_t before = refusals_.size();
  for (const Operator& suspect : run) {
    try {
      require_agreement(Piece({&suspect, 1}, true));
    } catch (const Exception& error) {
      if (!is_refusal(error)) throw;
      refusals_[suspect.op] = error.what();
    }
  }
  if (refusals_.size() > before) return;
  for (const Operator& accomplice : run) refusals_[accomplice.op] = reason;
}

void Plan::report_refusals() const {
  const auto refused = [&](const Operator& candidate) { return is_refused(candidate); };
  // The first one with a reason of its own.
  auto first = std::ranges::find_if(operators_, [&](const Operator& candidate) {
    return refused(candidate) && refusals_.at(candidate.op) != kNotWorthACall;
  });
  if (first == operators_.end()) first = std::ranges::find_if(operators_, refused);
  say(std::to_string(std::ranges::count_if(operators_, refused)) + " of " +
      std::to_string(operators_.size()) + " operators stay on MNN's CPU, such as '" +
      std::string(text_of(first->op, OpField::kName)) + "': " + reason_in(refusals_.at(first->op)));
}

std::set<Tensor*> Plan::finish() {
  // MNN also begins and ends a resize without any operator, and then runs as before.
  if (operators_.empty()) return {};
  forget_tensors();
  const size_t known_refusals = refusals_.size();
  // Refusing an operator cuts its run in two, which are then compiled in turn.
  std::map<std::pair<const Operator*, size_t>, std::shared_ptr<Runner>> compiled;
  for (size_t refusals = SIZE_MAX; std::exchange(refusals, refusals_.size()) != refusals_.size();) {
    for (const std::span<const Operator> run : runs()) {
      if (is_refused(run[0]) || Piece(run).values(Value::Role::kOutput).empty()) continue;
      std::shared_ptr<Runner>& runner = compiled[{run.data(), run.size()}];
      if (!runner) runner = compile(run);
    }
  }
  if (refusals_.size() > known_refusals) report_refusals();

  std::vector<Stage> stages;
  std::set<Tensor*> internal;
  std::set<Tensor*> passed;
  for (const std::span<const Operator> run : runs()) {
    Piece piece(run);
    if (piece.values(Value::Role::kOutput).empty()) continue;
    for (const Value& value : piece.values())
      (value.role == Value::Role::kInternal ? internal : passed).insert(value.tensor);
    std::shared_ptr<Runner> runner =
        is_refused(run[0]) ? make_cpu_runner(piece, options_.threads) : compiled.at({run.data(), run.size()});
    stages.push_back(
        {static_cast<size_t>(run.data() - operators_.data()), std::move(piece), std::move(runner)});
  }
  const std::scoped_lock lock(mutex_);
  stages_ = std::move(stages);
  is_resized_ = true;
  compiled.clear();
  std::erase_if(runners_, [](const auto& entry) { return entry.second.use_count() <= 1; });
  std::erase_if(internal, [&](Tensor* tensor) { return passed.contains(tensor); });
  begin();
  return internal;
}

void Plan::forget_tensors() {
  const std::scoped_lock lock(mutex_);
  stages_.clear();
  is_resized_ = false;
}

void Plan::execute(size_t position) {
  const std::scoped_lock lock(mutex_);
  if (!is_resized_) throw Exception(STAFFA_INVALID_ARGUMENT, "the session has not been resized");
  position_ = position;
  const auto next = std::ranges::upper_bound(stages_, position, {}, &Stage::first);
  if (next == stages_.begin()) return;
  Stage& stage = *std::prev(next);
  const size_t last = stage.first + stage.piece.size() - 1;
  if (position > last) return;
  stage.is_pending = position < last;
  if (stage.is_pending) return;
  const Busy busy(is_busy_);
  stage.runner->run(stage.piece);
}

void Plan::note_written(const Tensor* tensor) {
  const std::scoped_lock lock(mutex_);
  written_.insert(tensor);
}

void Plan::end_run() {
  const std::scoped_lock lock(mutex_);
  written_.clear();
}

void Plan::refresh(Tensor* copy, const Tensor* input) {
  const std::scoped_lock lock(mutex_);
  if (!written_.contains(copy)) host().fill(copy, input);
}

void Plan::bring_up_to_date(const Tensor* tensor) {
  const std::scoped_lock lock(mutex_);
  if (is_busy_) return;
  for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
    const std::vector<Value>& values = stage->piece.values();
    for (auto value = values.rbegin(); value != values.rend(); ++value) {
      const bool is_result = value->role == Value::Role::kInternal || value->role == Value::Role::kOutput;
      if (value->tensor != tensor || !is_result || stage->first + value->writer > position_) continue;
      if (value->role == Value::Role::kOutput && !stage->is_pending) return;
      const Busy busy(is_busy_);
      return stage->runner->compute(stage->piece, *value);
    }
  }
}

}  // namespace staffa::mnn
