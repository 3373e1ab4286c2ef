// Runs a container through ITensors, and writes each output to NAME.raw.
//
// Usage: snpe_tensors CONTAINER RUNTIME INPUT.raw [LAYER...]
#include <fstream>
#include <iostream>
#include <iterator>

#include "DlContainer/IDlContainer.hpp"
#include "DlSystem/DlError.hpp"
#include "DlSystem/ITensor.hpp"
#include "DlSystem/ITensorFactory.hpp"
#include "DlSystem/RuntimeList.hpp"
#include "SNPE/SNPE.hpp"
#include "SNPE/SNPEBuilder.hpp"
#include "SNPE/SNPEFactory.hpp"

static int failure() {
  std::cerr << zdl::DlSystem::getLastErrorString() << '\n';
  return 1;
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using zdl::SNPE::SNPEFactory;
  std::cout << "SNPE " << SNPEFactory::getLibraryVersion().asString().c_str() << '\n';
  const zdl::DlSystem::Runtime_t runtime = zdl::DlSystem::RuntimeList::stringToRuntime(argv[2]);
  if (!SNPEFactory::isRuntimeAvailable(runtime, zdl::DlSystem::RuntimeCheckOption_t::UNSIGNEDPD_CHECK))
    return failure();
  std::unique_ptr<zdl::DlContainer::IDlContainer> container =
      zdl::DlContainer::IDlContainer::open(zdl::DlSystem::String(argv[1]));
  if (container == nullptr) return failure();

  zdl::DlSystem::StringList layers;
  for (int i = 4; i < argc; ++i) layers.append(argv[i]);
  zdl::DlSystem::RuntimeList order;
  order.add(runtime);
  zdl::DlSystem::PlatformConfig platform;
  platform.setPlatformOptionValue("unsignedPD", "ON");
  zdl::SNPE::SNPEBuilder builder(container.get());
  std::unique_ptr<zdl::SNPE::SNPE> snpe =
      builder.setOutputLayers(layers)
          .setRuntimeProcessorOrder(order)
          .setPerformanceProfile(zdl::DlSystem::PerformanceProfile_t::BURST)
          .setExecutionPriorityHint(zdl::DlSystem::ExecutionPriorityHint_t::LOW)
          .setUseUserSuppliedBuffers(false)
          .setPlatformConfig(platform)
          .setInitCacheMode(true)
          .build();
  if (!snpe || !container->save("saved.dlc")) return failure();
  container.reset();
  std::cerr << zdl::DlSystem::getLastWarningString() << '\n';

  const auto& names = *snpe->getInputTensorNames();
  zdl::DlSystem::TensorShape shape;
  shape = snpe->getInputDimensions(names.at(0));
  std::unique_ptr<zdl::DlSystem::ITensor> input = SNPEFactory::getTensorFactory().createTensor(shape);
  std::vector<float> values(input->getSize());
  std::ifstream(argv[3]).read(reinterpret_cast<char*>(values.data()),
                              static_cast<std::streamsize>(4 * values.size()));

  // The map then holds the first run's tensors, and must get the second's results.
  zdl::DlSystem::TensorMap outputs;
  if (!snpe->execute(input.get(), outputs)) return failure();
  std::copy(values.begin(), values.end(), input->begin());
  zdl::DlSystem::TensorMap inputs;
  if (snpe->execute(inputs, outputs)) return 2;
  inputs.add(names.at(0), input.get());
  if (!snpe->execute(inputs, outputs)) return failure();

  for (const char* name : outputs.getTensorNames()) {
    const zdl::DlSystem::ITensor* tensor = outputs.getTensor(name);
    std::cout << name;
    for (size_t axis = 0; axis < tensor->getShape().rank(); ++axis)
      std::cout << ' ' << tensor->getShape()[axis];
    std::cout << '\n';
    std::ofstream(name + std::string(".raw"))
        .write(reinterpret_cast<const char*>(tensor->cbegin().dataPointer()),
               4 * std::distance(tensor->cbegin(), tensor->cend()));
  }
  return 0;
}
