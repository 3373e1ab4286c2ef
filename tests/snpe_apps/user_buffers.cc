// Runs a container through user buffers that have a gap after each element, and writes that of one output to
// output.raw. Where the buffers hold codes, it prints the zero and the step of each.
//
// Usage: snpe_user_buffers CONTAINER RUNTIME INPUT.raw OUTPUT float|bytes|own|8|16
#include <DlContainer/IDlContainer.hpp>
#include <DlSystem/IBufferAttributes.hpp>
#include <DlSystem/IUserBuffer.hpp>
#include <DlSystem/IUserBufferFactory.hpp>
#include <DlSystem/UserBufferMap.hpp>
#include <SNPE/SNPE.hpp>
#include <SNPE/SNPEBuilder.hpp>
#include <SNPE/SNPEFactory.hpp>
#include <fstream>
#include <iostream>
#include <iterator>

using namespace zdl::DlSystem;

static int failure() {
  std::cerr << getLastErrorString() << '\n';
  return 1;
}

static std::vector<uint8_t> read_file(const char* path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

static void print_steps(const UserBufferEncoding& encoding) {
  const auto* steps = dynamic_cast<const UserBufferEncodingTfN*>(&encoding);
  if (steps != nullptr)
    std::printf("%d %.9g\n", static_cast<int>(steps->getStepExactly0()), steps->getQuantizedStepSize());
}

static std::unique_ptr<IUserBuffer> make_buffer(zdl::SNPE::SNPE& snpe, const char* name,
                                                const std::string& kind, std::vector<uint8_t>& memory) {
  auto attributes = snpe.getInputOutputBufferAttributes(name);
  if (!attributes) return nullptr;
  UserBufferEncodingFloat reals;
  UserBufferEncodingUnsigned8Bit bytes;
  UserBufferEncodingTfN steps(100, 0.03125F, kind == "16" ? 16 : 8);
  UserBufferEncoding* encoding = kind == "own" ? (*attributes)->getEncoding() : &steps;
  if (kind == "float") encoding = &reals;
  if (kind == "bytes") encoding = &bytes;

  const TensorShape& shape = attributes->getDims();
  std::vector<size_t> strides(shape.rank(), 2 * encoding->getElementSize());
  for (size_t axis = shape.rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  if (memory.empty()) memory.resize(strides[0] * shape[0]);
  return zdl::SNPE::SNPEFactory::getUserBufferFactory().createUserBuffer(nullptr, memory.size(), strides,
                                                                         encoding);
}

int main(int, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::vector<uint8_t> file = read_file(argv[1]);
  auto container = zdl::DlContainer::IDlContainer::open(file.data(), file.size());
  StringList tensors;
  tensors.append(argv[4]);
  auto snpe = zdl::SNPE::SNPEBuilder(container.get())
                  .setOutputLayers({})
                  .setOutputTensors(tensors)
                  .setRuntimeProcessor(RuntimeList::stringToRuntime(argv[2]))
                  .setCPUFallbackMode(false)
                  .setUseUserSuppliedBuffers(true)
                  .build();
  if (snpe == nullptr) return failure();

  const char* input_name = snpe->getInputTensorNames()->at(0);
  const char* output_name = (*snpe->getOutputTensorNames()).at(0);
  std::vector<uint8_t> input_memory = read_file(argv[3]);
  std::vector<uint8_t> output_memory;
  const std::unique_ptr<IUserBuffer> input = make_buffer(*snpe, input_name, argv[5], input_memory);
  const std::unique_ptr<IUserBuffer> output = make_buffer(*snpe, output_name, argv[5], output_memory);
  UserBufferMap inputs;
  UserBufferMap outputs;
  inputs.add(input_name, input.get());
  outputs.add(output_name, output.get());
  if (snpe->execute(inputs, outputs)) return 2;
  inputs.getUserBuffer(input_name)->setBufferAddress(input_memory.data());
  outputs.getUserBuffer(output_name)->setBufferAddress(output_memory.data());
  if (!snpe->execute(inputs, outputs)) return failure();

  print_steps(input->getEncoding());
  print_steps(output->getEncoding());
  std::ofstream("output.raw")
      .write(reinterpret_cast<const char*>(output_memory.data()),
             static_cast<std::streamsize>(2 * output->getOutputSize()));
  return 0;
}
