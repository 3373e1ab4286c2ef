// A network that is ready to run.
#include <string>
#include <utility>

#include "SNPE/SNPE.h"
#include "kinds.h"

using namespace staffa::snpe_library;

namespace {

zdl::SNPE::SNPE& network_of(Handle snpe) { return *get<Network>(snpe).snpe; }

template <typename T>
T present(const Optional<T>& answer) {
  require(answer);
  return *answer;
}

template <typename Map, typename Item>
Map items_of(const zdl::detail::Named<Handle>& handles) {
  Map items;
  for (const char* name : handles.names()) {
    if (!is_live(handles.item(name))) {
      refuse(Code::SNPE_CAPI_BAD_HANDLE,
             "the " + std::string(kKind<Item>) + " for '" + name + "' was deleted while in its map");
    }
    items.add(name, &get<Item>(handles.item(name)));
  }
  return items;
}

template <typename Inputs>
void execute_into(Handle snpe, const Inputs& inputs, Handle outputs) {
  auto& handles = get<TensorHandles>(outputs);
  // The map may still name the outputs of a network that is gone.
  for (const char* name : StringList(handles.names())) {
    if (!is_live(handles.item(name))) handles.remove(name);
  }
  auto tensors = items_of<TensorMap, ITensor>(handles);
  require(network_of(snpe).execute(inputs, tensors));
  for (const char* name : tensors.names()) {
    if (!handles.has(name)) handles.add(name, lend(*tensors.item(name), snpe));
  }
}

}  // namespace

Snpe_ErrorCode_t Snpe_SNPE_Delete(Handle snpe) { return destroy<Network>(snpe); }
Handle Snpe_SNPE_GetInputTensorNames(Handle snpe) {
  return guarded([&] { return give(present(network_of(snpe).getInputTensorNames())); });
}
Handle Snpe_SNPE_GetOutputTensorNames(Handle snpe) {
  return guarded([&] { return give(present(network_of(snpe).getOutputTensorNames())); });
}
Handle Snpe_SNPE_GetOutputLayerNames(Handle snpe) {
  return guarded([&] { return give(present(network_of(snpe).getOutputLayerNames())); });
}
Handle Snpe_SNPE_GetOutputTensorNamesByLayerName(Handle snpe, const char* layer) {
  return guarded([&] {
    StringList tensors = network_of(snpe).getOutputTensorNamesByLayerName(required(layer, "layer"));
    require(tensors.size() > 0);
    return give(std::move(tensors));
  });
}
Handle Snpe_SNPE_GetInputDimensions(Handle snpe, const char* name) {
  return guarded([&] { return give(present(network_of(snpe).getInputDimensions(required(name, "name")))); });
}
Handle Snpe_SNPE_GetInputDimensionsOfFirstTensor(Handle snpe) {
  return guarded([&] { return give(present(network_of(snpe).getInputDimensions())); });
}
Handle Snpe_SNPE_GetInputOutputBufferAttributes(Handle snpe, const char* name) {
  return guarded([&] {
    const IBufferAttributes& own =
        *present(network_of(snpe).getInputOutputBufferAttributes(required(name, "name")));
    return give(IBufferAttributes(own.getDims(), *own.getEncoding()));
  });
}
const char* Snpe_SNPE_GetModelVersion(Handle snpe) {
  return guarded([&] { return get<Network>(snpe).model_version.c_str(); });
}
Handle Snpe_SNPE_GetDiagLogInterface_Ref(Handle snpe) {
  return guarded([&] { return lend(*present(network_of(snpe).getDiagLogInterface()), snpe); });
}
Snpe_ErrorCode_t Snpe_SNPE_ExecuteITensors(Handle snpe, Handle inputs, Handle outputs) {
  return status_of(
      [&] { execute_into(snpe, items_of<TensorMap, ITensor>(get<TensorHandles>(inputs)), outputs); });
}
Snpe_ErrorCode_t Snpe_SNPE_ExecuteITensor(Handle snpe, Handle input, Handle outputs) {
  return status_of([&] { execute_into(snpe, &get<ITensor>(input), outputs); });
}
Snpe_ErrorCode_t Snpe_SNPE_ExecuteUserBuffers(Handle snpe, Handle inputs, Handle outputs) {
  return status_of([&] {
    require(network_of(snpe).execute(items_of<UserBufferMap, IUserBuffer>(get<UserBufferHandles>(inputs)),
                                     items_of<UserBufferMap, IUserBuffer>(get<UserBufferHandles>(outputs))));
  });
}
Snpe_ErrorCode_t Snpe_SNPE_RegisterUserMemoryMappedBuffers(Handle snpe, Handle memory) {
  return status_of(
      [&] { require(network_of(snpe).registerMemoryMappedBuffers(get<UserMemoryMap>(memory))); });
}
Snpe_ErrorCode_t Snpe_SNPE_DeregisterUserMemoryMappedBuffers(Handle snpe, Handle names) {
  return status_of([&] { require(network_of(snpe).deregisterMemoryMappedBuffers(get<StringList>(names))); });
}
Snpe_ErrorCode_t Snpe_SNPE_RegisterIonBuffers(Handle snpe, Handle memory) {
  return Snpe_SNPE_RegisterUserMemoryMappedBuffers(snpe, memory);
}
Snpe_ErrorCode_t Snpe_SNPE_DeregisterIonBuffers(Handle snpe, Handle names) {
  return Snpe_SNPE_DeregisterUserMemoryMappedBuffers(snpe, names);
}
