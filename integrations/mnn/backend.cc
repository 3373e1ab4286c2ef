// The classes that MNN calls. Tensors lie in the host's memory in the form that MNN's plain CPU backend has,
// so an application may also use their pointers directly.
#include "backend.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "plan.h"
#include "settings.h"

namespace staffa::mnn {
namespace {

// MNN is built without exceptions.
ErrorCode guarded(ErrorCode failure, const auto& work) noexcept {
  try {
    work();
    return ErrorCode::kNone;
  } catch (const std::bad_alloc&) {
    say("out of memory");
    return ErrorCode::kOutOfMemory;
  } catch (const std::exception& error) {
    say(error.what());
    return failure;
  }
}

class StaffaExecution final : public Execution {
 public:
  StaffaExecution(void* owner, std::shared_ptr<Plan> plan, const Op* op, Tensors inputs)
      : Execution(owner), plan_(std::move(plan)), op_(op), own_inputs_(std::move(inputs)) {}

  ErrorCode resize(const Tensors& inputs, const Tensors& outputs) override {
    return guarded(ErrorCode::kNotSupported, [&] {
      // `inputs` may be copies. Those lack a sequence's shapes, and that of a module's input says it is
      // constant.
      std::vector<bool> are_constant;
      for (size_t i = 0; i < inputs.size(); ++i) {
        const Description& own = own_inputs_[i]->description();
        inputs[i]->description().tensor_array = own.tensor_array;
        are_constant.push_back(own.usage == Usage::kConstant && !own.tensor_array);
      }
      position_ = plan_->add(op_, inputs, outputs, std::move(are_constant));
    });
  }

  ErrorCode execute(const Tensors& inputs, const Tensors& /*outputs*/) override {
    return guarded(ErrorCode::kNoExecution, [&] {
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] != own_inputs_[i] && own_inputs_[i]->description().usage == Usage::kInput)
          plan_->refresh(inputs[i], own_inputs_[i]);
      }
      plan_->execute(position_);
    });
  }

 private:
  std::shared_ptr<Plan> plan_;
  const Op* op_;
  Tensors own_inputs_;
  size_t position_ = 0;
};

std::shared_ptr<void> allocate_for(const Tensor& tensor) {
  // MNN's vector kernels read a little past the end.
  constexpr size_t kSlack = 64;
  void* bytes = std::calloc(host().stored_bytes(&tensor) + kSlack, 1);
  if (bytes == nullptr) throw std::bad_alloc();
  return {bytes, std::free};
}

// A module's results share their tensor's description. MNN tells the tensors that it copies between backends
// apart by their descriptions, so in `a - b` it would take the results of two runs for one.
void give_own_description(Tensor& tensor) {
  const OwnTensor donor(host().create_tensor(std::vector<int32_t>(), tensor.type, nullptr, DimensionType{}));
  const Description& shared = tensor.description();
  Description& own = donor->description();
  own.format = shared.format;
  own.memory_type = shared.memory_type;
  own.usage = shared.usage;
  own.dimensions = shared.dimensions;
  own.tensor_array = shared.tensor_array;
  own.quantization = shared.quantization;
  tensor.placement->description = donor->placement->description;
  tensor.dimensions = tensor.description().dimensions.data();
}

struct OwnedMemory final : Memory {
  std::shared_ptr<void> bytes;
};

template <typename Text>
class StaffaBackend final : public Backend<Text> {
 public:
  StaffaBackend(const void* runtime, SessionOptions options)
      : runtime_(runtime), options_(std::move(options)) {}

  Execution* create(const Tensors& inputs, const Tensors& /*outputs*/, const Op* op) override {
    // A static model's Raster has its settings in its tensors.
    constexpr int32_t kRaster = 128;
    if (number_of<int32_t>(op, OpField::kType) == kRaster || !can_copy_settings(op)) return nullptr;
    Execution* made = nullptr;
    guarded(ErrorCode::kOutOfMemory, [&] {
      std::shared_ptr<Plan> plan = plan_.lock();
      if (!plan) plan_ = plan = std::make_shared<Plan>(options_);
      made = new StaffaExecution(static_cast<Backend<Text>*>(this), std::move(plan), op, inputs);
    });
    return made;
  }

  void begin_resize() override {
    if (const auto plan = plan_.lock()) plan->begin();
  }

  ErrorCode end_resize() override {
    return guarded(ErrorCode::kNotSupported, [&] {
      const auto plan = plan_.lock();
      for (Tensor* internal : plan ? plan->finish() : std::set<Tensor*>()) {
        if (passing_memory_.erase(internal) == 0) continue;
        // MNN then knows to ask for its values.
        internal->host = nullptr;
        internal->device = 1;
      }
    });
  }

  void end_execution() const override {
    if (const auto plan = plan_.lock()) plan->end_run();
  }

  const void* runtime() override { return runtime_; }

  Memory* acquire(Tensor* tensor, Storage storage) override {
    Memory* made = nullptr;
    guarded(ErrorCode::kOutOfMemory, [&] {
      auto memory = std::make_unique<OwnedMemory>();
      memory->bytes = allocate_for(*tensor);
      if (tensor->description().usage == Usage::kOutput && tensor->placement->description.use_count() > 1)
        give_own_description(*tensor);
      // MNN lets go of any other kind while it resizes, and expects it to last until the buffers are cleared.
      if (storage != Storage::kStatic) passing_memory_[tensor] = memory->bytes;
      tensor->host = memory->bytes.get();
      tensor->device = 0;
      made = memory.release();
    });
    return made;
  }

  bool clear_buffers() override {
    if (const auto plan = plan_.lock()) plan->forget_tensors();
    passing_memory_.clear();
    return true;
  }

  void copy(Tensor* from, Tensor* to) const override {
    guarded(ErrorCode::kNoExecution, [&] {
      if (plain_bytes(*from) == 0) return;
      if (to->host == nullptr) throw std::runtime_error("a tensor inside a piece cannot be written");
      if (plain_bytes(*from) != plain_bytes(*to) || from->type.bits != to->type.bits)
        throw std::runtime_error("a tensor cannot be copied to one of another size or type");
      // MNN's vector backends pack more channels together, and know how to take this form.
      if (is_on_vector_cpu(*to)) {
        host().fill(to, from);
        return;
      }
      const std::shared_ptr<void> lent = from->host == nullptr ? allocate_for(*from) : nullptr;
      const auto take_back = [](Tensor* borrower) { borrower->host = nullptr; };
      const std::unique_ptr<Tensor, decltype(take_back)> loan(lent ? from : nullptr);
      if (lent) from->host = lent.get();
      if (const auto plan = plan_.lock()) {
        plan->bring_up_to_date(from);
        plan->note_written(to);
      }
      host().convert(from, to);
    });
  }

 private:
  static bool is_on_vector_cpu(const Tensor& tensor) {
    const auto* owner = static_cast<const Backend<Text>*>(tensor.placement->backend);
    return owner != nullptr && owner->type == ForwardType::kCpuExtension;
  }

  const void* runtime_;
  SessionOptions options_;
  // The executions own it, since a module's results keep the backend for as long as they live.
  std::weak_ptr<Plan> plan_;
  std::map<const Tensor*, std::shared_ptr<void>> passing_memory_;
};

template <typename Text>
class StaffaRuntime final : public Runtime<Text> {
 public:
  explicit StaffaRuntime(const BackendInfo& info) { reset(info.threads, info.config, true); }

  Backend<Text>* create(const BackendConfig* config, Backend<Text>* /*origin*/) const override {
    const Power power = config != nullptr ? config->power : power_;
    const char* unless_high = power == Power::kLow ? "power_saver" : "balanced";
    // MNN clips an input that is outside its quantised range.
    return new StaffaBackend<Text>(
        static_cast<const Runtime<Text>*>(this),
        {.runtimes = chosen_runtimes(),
         .threads = threads_,
         .performance_profile = power == Power::kHigh ? "high_performance" : unless_high,
         .check_inputs = false});
  }

  void reset(int threads, const BackendConfig* config, bool /*is_full*/) override {
    // MNN asks for four by default, however few cores there are.
    threads_ =
        std::clamp(threads, 1, std::max<int>(static_cast<int>(std::thread::hardware_concurrency()), 1));
    if (config != nullptr) power_ = config->power;
  }

 private:
  int threads_ = 1;
  Power power_ = Power::kNormal;
};

template <typename Text>
class StaffaCreator final : public RuntimeCreator<Text> {
 public:
  Runtime<Text>* create(const BackendInfo& info) const override {
    Runtime<Text>* made = nullptr;
    guarded(ErrorCode::kOutOfMemory, [&] { made = new StaffaRuntime<Text>(info); });
    return made;
  }
};

}  // namespace

std::string chosen_runtimes() {
  const char* chosen = std::getenv("STAFFA_RUNTIME");
  return chosen != nullptr && *chosen != '\0' ? chosen : "dsp,cpu";
}

const void* runtime_creator() {
  static const void* const kCreator = with_host_text([]<typename Text>(Text*) -> const void* {
    return static_cast<RuntimeCreator<Text>*>(new StaffaCreator<Text>);
  });
  return kCreator;
}

}  // namespace staffa::mnn
