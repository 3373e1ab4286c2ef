// An application with a stand-in for an MNN that has the compiler's own std::string, as a build from source
// does. No package holds such an MNN. The argument makes it "usual", one whose type 10 is "taken", or a
// "changed" one.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "interface.h"
#include "staffa/mnn.h"

using namespace staffa::mnn;

namespace {

std::string kind;
const void* hexagon_creator = nullptr;

struct CpuBackend final : Backend<std::string> {
  CpuBackend() { type = ForwardType::kCpu; }
  Execution* create(const Tensors& /*inputs*/, const Tensors& /*outputs*/, const Op* /*op*/) override {
    return nullptr;
  }
  void begin_resize() override {}
  ErrorCode end_resize() override { return ErrorCode::kNone; }
  const void* runtime() override { return nullptr; }
  Memory* acquire(Tensor* /*tensor*/, Storage /*storage*/) override { return nullptr; }
  bool clear_buffers() override { return true; }
  void copy(Tensor* /*from*/, Tensor* /*to*/) const override {}
};

struct CpuRuntime final : Runtime<std::string> {
  Backend<std::string>* create(const BackendConfig* /*config*/,
                               Backend<std::string>* /*origin*/) const override {
    return new CpuBackend;
  }
  void reset(int /*threads*/, const BackendConfig* /*config*/, bool /*is_full*/) override {}
};

struct CpuCreator final : RuntimeCreator<std::string> {
  Runtime<std::string>* create(const BackendInfo& /*info*/) const override {
    auto* runtime = new CpuRuntime;
    if (kind == "changed") runtime->hints.last_numbers = {};
    return runtime;
  }
} cpu_creator;

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage, bugprone-reserved-identifier, readability-identifier-naming)
#pragma GCC visibility push(default)
namespace MNN {
const char* getVersion() { return "3.6.1"; }
}  // namespace MNN

enum MNNForwardType : uint8_t {};
namespace MNN::Execution {
// The compiler gives this the name by which the backend knows the kind of string.
void searchExtraCreator(const std::string& /*key*/, MNNForwardType /*type*/) {}
}  // namespace MNN::Execution

extern "C" {
const void* _ZN3MNN25MNNGetExtraRuntimeCreatorE14MNNForwardType(ForwardType type) {
  return type == ForwardType::kCpu ? &cpu_creator : hexagon_creator;
}
bool _ZN3MNN28MNNInsertExtraRuntimeCreatorE14MNNForwardTypePKNS_14RuntimeCreatorEb(ForwardType /*type*/,
                                                                                   const void* creator) {
  hexagon_creator = creator;
  return true;
}
Tensor* _ZN3MNN6Tensor6createERKSt6vectorIiSaIiEE13halide_type_tPvNS0_13DimensionTypeE(
    const std::vector<int32_t>& shape, ElementType type) {
  static Placement placement{std::make_shared<Description>(Description{.format = Format::kChannelsLast})};
  static Tensor tensor{.dimensions = placement.description->dimensions.data(), .placement = &placement};
  tensor.type = type;
  tensor.rank = static_cast<int32_t>(shape.size());
  return &tensor;
}
void _ZN3MNN6Tensor7destroyEPS0_() {}

// Registering only looks these up.
#define UNUSED(symbol) \
  void symbol() { std::abort(); }
UNUSED(_ZNK3MNN6Tensor5usizeEv)
UNUSED(_ZN3MNN16MNNCPUCopyBufferEPKNS_6TensorES2_)
UNUSED(_ZN3MNN6Tensor18copyFromHostTensorEPKS0_)
UNUSED(_ZN3MNN11Interpreter16createFromBufferEPKvm)
UNUSED(_ZN3MNN11Interpreter7destroyEPS0_)
UNUSED(_ZN3MNN11Interpreter14setSessionModeENS0_11SessionModeE)
UNUSED(_ZN3MNN11Interpreter15setExternalFileEPKcm)
UNUSED(_ZN3MNN11Interpreter13createSessionERKNS_14ScheduleConfigE)
UNUSED(_ZN3MNN11Interpreter14releaseSessionEPNS_7SessionE)
UNUSED(_ZN3MNN11Interpreter13resizeSessionEPNS_7SessionE)
UNUSED(_ZN3MNN11Interpreter14getSessionInfoEPKNS_7SessionENS0_15SessionInfoCodeEPv)
UNUSED(_ZNK3MNN11Interpreter10runSessionEPNS_7SessionE)
UNUSED(_ZN3MNN11Interpreter15getSessionInputEPKNS_7SessionEPKc)
UNUSED(_ZN3MNN11Interpreter16getSessionOutputEPKNS_7SessionEPKc)
}
#pragma GCC visibility pop
// NOLINTEND(misc-use-internal-linkage, bugprone-reserved-identifier, readability-identifier-naming)

int main(int count, char** arguments) {
  kind = count > 1 ? arguments[1] : "usual";
  if (kind == "taken") hexagon_creator = &cpu_creator;
  setenv("STAFFA_RUNTIME", "cpu", 1);
  if (staffa_mnn_register(nullptr) != STAFFA_OK) {
    std::puts(staffa_mnn_last_error());
    return hexagon_creator == (kind == "taken" ? &cpu_creator : nullptr) ? 0 : 1;
  }
  // As MNN does: it writes its strings into the backend's objects, and reads the type that lies after one.
  const std::unique_ptr<Runtime<std::string>> runtime(
      static_cast<const RuntimeCreator<std::string>*>(hexagon_creator)->create({}));
  runtime->hints.paths.fill(std::string(100, 'p'));
  const std::unique_ptr<Backend<std::string>> backend(runtime->create(nullptr, nullptr));
  std::printf("registered as type %d, with the folder %s\n", static_cast<int>(backend->type),
              backend->npu_folder.c_str());
}
