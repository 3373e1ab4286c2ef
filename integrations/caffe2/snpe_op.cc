// Caffe2's SNPE operator, for builds of Caffe2 that lack their own. It is C++14, as Caffe2 is.
#include <caffe2/core/operator.h>

#include "snpe_ffi.h"

namespace caffe2 {
namespace {

class SnpeOp final : public Operator<CPUContext> {
 public:
  SnpeOp(const OperatorDef& definition, Workspace* workspace) : Operator<CPUContext>(definition, workspace) {
    CAFFE_ENFORCE(snpe_has_gpu(),
                  "The first runtime of STAFFA_RUNTIME (by default gpu,cpu) is not available");
    const auto model = GetSingleArgument<std::string>("model_buffer", "");
    CAFFE_ENFORCE(!model.empty(), "The argument model_buffer must hold a model");
    auto input_name = GetSingleArgument<std::string>("input_name", "data");
    if (input_name.empty()) input_name = definition.input(0);
    network_.reset(
        snpe_create(reinterpret_cast<const uint8_t*>(model.data()), model.size(), input_name.c_str()));
    CAFFE_ENFORCE(network_ != nullptr, "The model does not load; standard error has the cause");
    const size_t* sizes = nullptr;
    size_t rank = 0;
    snpe_get_input_dims(network_.get(), &sizes, &rank);
    input_shape_.assign(sizes, sizes + rank);
  }

  bool RunOnDevice() override {
    const Tensor& input = Input(0);
    std::vector<int64_t> due = input_shape_;
    if (due.size() == 3 && input.dim() == 4) due.insert(due.begin(), 1);
    CAFFE_ENFORCE(input.sizes().equals(due), "The model takes ", at::IntArrayRef(due), ", and the input is ",
                  input.sizes());

    const size_t* sizes = nullptr;
    size_t rank = 0;
    snpe_run(network_.get(), input.data<float>(), input.numel(), &sizes, &rank);
    CAFFE_ENFORCE(sizes != nullptr, "The run failed; standard error has the cause");
    std::vector<int64_t> shape = {1};
    shape.insert(shape.end(), sizes, sizes + rank);
    snpe_copy_output_to(network_.get(), Output(0, shape, at::dtype<float>())->mutable_data<float>());
    return true;
  }

 private:
  std::unique_ptr<void, void (*)(void*)> network_{nullptr, snpe_destroy};
  std::vector<int64_t> input_shape_;
};

}  // namespace

REGISTER_CPU_OPERATOR(SNPE, SnpeOp);

OPERATOR_SCHEMA(SNPE)
    .NumInputs(1)
    .NumOutputs(1)
    .SetDoc("Runs a model through Staffa. The result is its first output, with a leading batch of 1.")
    .Arg("model_buffer", "The bytes of a DLC or .stf file")
    .Arg("input_name", "The model's input. The default is data, and an empty one is the input blob's name");

}  // namespace caffe2
