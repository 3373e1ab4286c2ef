// Uses SNPE's C++ interface in the ways that public applications do, and prints the lines that fail. It
// includes no standard header, since they count on SNPE's for those. The first container is the tests'
// quantised classifier, and the second has a user-defined layer.
//
// Usage: snpe_idioms CONTAINER UDL_CONTAINER

// Some declare a class ahead, to keep SNPE out of their own headers.
namespace zdl {
namespace SNPE {
class SNPE;
}
}  // namespace zdl

// <EGL/egl.h> may bring these from X11.
#define Bool int
#define None 0L
#define Status int
#define Success 0

#include "DiagLog/IDiagLog.hpp"
#include "DlSystem/IUDL.hpp"
#include "DlSystem/UDLContext.hpp"
#include "DlSystem/UDLFunc.hpp"
#include "PlatformValidator/PlatformValidator.hpp"
#include "SNPE/SNPEBuilder.hpp"
#include "SnpeUdo/UdoImplDspHexNNv2.h"

// With this, the short names must still mean one thing.
using namespace zdl;

static_assert(std::is_same<::SNPE::SNPE, zdl::SNPE::SNPE>::value, "both spellings name one class");

// SNPE's headers bring <math.h>. Without it, abs would round a float to an int.
static_assert(std::is_same<decltype(abs(0.5F)), float>::value, "abs takes floats");

static int failures = 0;

static void expect(bool holds, int line) {
  if (!holds) std::cout << "line " << line << "; the last error: " << DlSystem::getLastErrorString() << '\n';
  failures += holds ? 0 : 1;
}
#define EXPECT(holds) expect(holds, __LINE__)

static bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }
static bool error_has(const char* part) { return has(DlSystem::getLastErrorString(), part); }

class OwnLayer final : public DlSystem::IUDL {
 public:
  explicit OwnLayer(const DlSystem::UDLContext* context) : context_(*context) {}
  bool setup(void*, size_t, const size_t*[], const size_t[], size_t, const size_t*[],
             const size_t[]) override {
    return context_.getSize() > 0 && context_.getBlob() != nullptr;
  }
  bool execute(void*, const float**, float**) override { return context_.getId() >= 0; }
  void close(void*) noexcept override {}

 private:
  DlSystem::UDLContext context_;
};

static DlSystem::IUDL* make_layer(void*, const DlSystem::UDLContext* context) {
  return context->getType() == "own" && !context->getName().empty() ? new OwnLayer(context) : nullptr;
}

static std::unique_ptr<SNPE::SNPE> build(const char* path) {
  const std::shared_ptr<DlContainer::IDlContainer> container =
      DlContainer::IDlContainer::open(DlSystem::String(path));
  std::set<std::string> catalog;
  container->getCatalog(catalog);
  EXPECT(catalog.empty() && error_has("records"));

  DlSystem::UDLBundle bundle;
  bundle.cookie = &failures;
  bundle.func = make_layer;
  DlSystem::IOBufferDataTypeMap types;
  types.add("x", DlSystem::IOBufferDataType_t::FIXED_POINT_8);
  EXPECT(types.find("x") && types.getBufferDataType() == DlSystem::IOBufferDataType_t::FIXED_POINT_8);
  return SNPE::SNPEBuilder(container.get())
      .setOutputLayers({})
      .setRuntimeProcessorOrder(zdl::DlSystem::Runtime_t::CPU)
      .setUdlBundle(bundle)
      .setBufferDataType(types)
      .setDebugMode(false)
      .setCpuQmxMode(false)
      .setTimeOut(60000000)
      .setProfilingLevel(DlSystem::ProfilingLevel_t::BASIC)
      .setModelName(DlSystem::String("own"))
      .build();
}

static void check_the_library() {
  EXPECT(SNPE::SNPEFactory::initializeLogging(DlSystem::LogLevel_t::LOG_FATAL, "messages"));
  EXPECT(SNPE::SNPEFactory::getTensorFactory().createTensor({1}, nullptr, 4) == nullptr);
  EXPECT(SNPE::SNPEFactory::setLogLevel(DlSystem::LogLevel_t::LOG_ERROR));
  EXPECT(!SNPE::SNPEFactory::isGLCLInteropSupported() && error_has("GL buffers"));
  EXPECT(SNPE::SNPEFactory::terminateLogging() && SNPE::SNPEFactory::setSNPEStorageLocation("cache"));
  EXPECT(SNPE::SNPEFactory::getLibraryVersion().Major == 1);

  // The two interfaces share their state.
  EXPECT(Snpe_DlContainer_Open("absent.dlc") == nullptr && error_has("absent.dlc"));
  EXPECT(DlSystem::getLastErrorCode() == DlSystem::ErrorCode::SNPE_DLCONTAINER_READ_FAILURE);

  SNPE::PlatformValidator validator;
  validator.setRuntime(DlSystem::Runtime_t::CPU);
  EXPECT(validator.isRuntimeAvailable() && validator.runtimeCheck() && !validator.getCoreVersion().empty());

  DlSystem::PlatformConfig platform;
  EXPECT(platform.setPlatformOptions("a:1;b:2;c:3") && platform.setPlatformOptionValue("a", "4"));
  EXPECT(platform.removePlatformOptionValue("b", "2") && platform.getPlatformOptions() == "c:3;a:4");
  DlSystem::UserGpuConfig gpu;
  gpu.userGLConfig.userGLContext = &failures;
  EXPECT(!platform.setUserGpuConfig(gpu) && error_has("GL buffers"));
}

static void check_optionals(SNPE::SNPE& snpe) {
  DlSystem::Optional<DlSystem::TensorShape> kept;
  EXPECT(!kept && !snpe.getInputDimensions("y") && (*snpe.getInputDimensions("y")).rank() == 0);
  kept = snpe.getInputDimensions("x");
  const bool is_present = kept;
  EXPECT(is_present && SNPE::SNPEFactory::getTensorFactory().createTensor(kept)->getSize() == 144);
  const DlSystem::Optional<DlSystem::TensorShape> copied =
      snpe.getInputOutputBufferAttributes("scores")->getDims();
  EXPECT(copied == true && copied != false && (*copied)[1] == 4);

  DlSystem::StringList layers;
  layers = snpe.getOutputLayerNames();
  EXPECT(layers.size() == 1 &&
         std::string(snpe.getOutputTensorNamesByLayerName(layers.at(0)).at(0)) == "scores");
  const std::string version = snpe.getModelVersion();
  EXPECT(version == snpe.getModelVersion().c_str());
}

// Some put their own limit in place of a size, though the shape is const. The network must not change.
static void check_writing_to_shapes(SNPE::SNPE& snpe) {
  auto& sizes = (*snpe.getInputOutputBufferAttributes("scores"))->getDims();
  const auto found = snpe.getInputDimensions();
  const DlSystem::TensorShape& input = *found;
  sizes[1] = input[1] = 100;
  EXPECT(sizes[1] == 100 && input[1] == 100);
  EXPECT(snpe.getInputOutputBufferAttributes("scores")->getDims()[1] == 4);
  EXPECT((*snpe.getInputDimensions())[1] == 3);
}

static std::vector<float> run_tensor(SNPE::SNPE& snpe) {
  const auto input = SNPE::SNPEFactory::getTensorFactory().createTensor(snpe.getInputDimensions());
  std::fill(input->begin(), input->end(), 0.5F);
  DlSystem::TensorMap outputs;
  EXPECT(snpe.execute(input.get(), outputs));
  DlSystem::ITensor* output = outputs.getTensor(*outputs.getTensorNames().begin());
  EXPECT(!output->isQuantized() && &*(output->cbegin() + output->getSize() - 1) == &*output->begin() + 3);
  return {output->cbegin(), output->cend()};
}

static void check_buffers(SNPE::SNPE& snpe) {
  DlSystem::UserBufferEncoding* own = (*snpe.getInputOutputBufferAttributes("x"))->getEncoding();
  const DlSystem::UserBufferEncodingTfN steps(*own);
  EXPECT(steps.getStepExactly0() == dynamic_cast<DlSystem::UserBufferEncodingTf8&>(*own).getStepExactly0());

  // One block of memory holds the input, and after it the output.
  std::vector<float> memory(148, 0.5F);
  DlSystem::IUserBufferFactory& factory = SNPE::SNPEFactory::getUserBufferFactory();
  DlSystem::UserBufferEncodingFloat reals;
  const auto input = factory.createUserBuffer(memory.data(), 576, {576, 192, 24, 4}, &reals);
  const auto output = factory.createUserBufferShared(memory.data(), 16, 576, {16, 4}, &reals);
  EXPECT(dynamic_cast<DlSystem::UserBufferEncodingFloat*>(&input->getEncoding()) != nullptr);
  DlSystem::UserBufferMap inputs;
  DlSystem::UserBufferMap outputs;
  DlSystem::UserMemoryMap shared;
  EXPECT(inputs.add("x", input.get()) == DlSystem::ErrorCode::NONE);
  outputs.add("scores", output.get());
  shared.add("x", memory.data());
  EXPECT(snpe.registerIonBuffers(shared) && snpe.execute(inputs, outputs));
  EXPECT(std::vector<float>(memory.begin() + 144, memory.end()) == run_tensor(snpe));

  const DlSystem::UserBufferEncodingTfN not_quantised(reals);
  const auto unfit = factory.createUserBuffer(memory.data(), 576, {}, &not_quantised);
  inputs.add("x", unfit.get());
  EXPECT(!snpe.execute(inputs, outputs) && error_has("not quantised"));
  DlSystem::UserBufferSourceGLBuffer gl;
  EXPECT(factory.createUserBuffer(&failures, 576, {}, &reals, &gl) == nullptr && error_has("GL buffers"));
}

// It leaves own.log, own_0.log and own_1.log in logs/deep.
static void check_the_log(SNPE::SNPE& snpe) {
  const DlSystem::Optional<DiagLog::IDiagLog*> found = snpe.getDiagLogInterface();
  if (!found) throw std::runtime_error("there is no log");
  auto* log = *found;
  DiagLog::Options options = log->getOptions();
  options.LogFileDirectory = "messages/SNPE.log/below";
  EXPECT(log->setOptions(options) && !log->start() && error_has("cannot make the folder"));
  options.LogFileDirectory = "logs/deep/";
  options.LogFileName = "own";
  options.LogFileRotateCount = 2;
  EXPECT(log->setOptions(options) && log->start() && log->stop() && log->start() && log->stop() &&
         log->start());
  EXPECT(!log->setOptions(options) && error_has("stop it"));
  run_tensor(snpe);
}

int main(int, char** argv) {  // NOLINT(bugprone-exception-escape)
  check_the_library();
  EXPECT(build(argv[2]) == nullptr && error_has("user-defined layers"));
  const std::unique_ptr<zdl::SNPE::SNPE> snpe = build(argv[1]);
  EXPECT(snpe != nullptr && has(DlSystem::getLastWarningString(), "UDL"));
  check_optionals(*snpe);
  check_writing_to_shapes(*snpe);
  check_buffers(*snpe);
  check_the_log(*snpe);
  return failures != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
