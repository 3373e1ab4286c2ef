#include "host.h"

#include <dlfcn.h>

#include <cstdio>

#ifdef __ANDROID__
#include <syslog.h>
#endif

namespace staffa::mnn {
namespace {

// Never destroyed: a program may release its sessions while it exits.
const Host* found_host = nullptr;
Export<void(OldText*, const char*, const void*)> construct_old_text;
Export<void(OldText*)> destroy_old_text;

[[noreturn]] void refuse_host(const std::string& reason) { throw Exception(STAFFA_UNSUPPORTED, reason); }

// A build from MNN's development branch has the last release's number. So the declared layouts are compared
// with objects that MNN makes, before it is given one to write to.
template <typename Text>
bool has_declared_layouts(const Host& candidate) {
  const auto* creator = static_cast<const RuntimeCreator<Text>*>(candidate.get_creator(ForwardType::kCpu));
  if (creator == nullptr) return false;
  const std::unique_ptr<Runtime<Text>> runtime(creator->create({}));
  const RuntimeHints<Text> due;
  if (!runtime || runtime->hints.first_numbers != due.first_numbers ||
      runtime->hints.middle_numbers != due.middle_numbers || runtime->hints.last_numbers != due.last_numbers)
    return false;
  const std::unique_ptr<Backend<Text>> backend(runtime->create(nullptr, nullptr));
  if (!backend || (backend->type != ForwardType::kCpu && backend->type != ForwardType::kCpuExtension))
    return false;
  Tensor* tensor = candidate.create_tensor(std::vector{2, 3}, ElementType{TypeCode::kFloat, 32, 1}, nullptr,
                                           DimensionType::kChannelsLast);
  const bool is_right = type_of(*tensor) == STAFFA_FLOAT32 && tensor->rank == 2 &&
                        tensor->dimensions == tensor->description().dimensions.data() &&
                        tensor->description().format == Format::kChannelsLast;
  candidate.destroy_tensor(tensor);
  return is_right;
}

}  // namespace

OldText::OldText(const char* text) {
  const std::allocator<char> allocator;
  construct_old_text(this, text, &allocator);
}

OldText::~OldText() { destroy_old_text(this); }

void find_host(const char* library) {
  const std::string label = library != nullptr ? "'" + std::string(library) + "'" : "the program";
  // It is never closed, so MNN stays loaded for as long as it may call the backend.
  void* handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD);
  if (handle == nullptr) throw Exception(STAFFA_INVALID_ARGUMENT, label + " is not loaded; load MNN first");
  const Export<const char*()> version = Exports::Symbol{dlsym(handle, kVersionSymbol)};
  if (version.address == nullptr) {
    throw Exception(STAFFA_INVALID_ARGUMENT,
                    label + " shows no MNN. Name MNN's library, or export a static MNN with -rdynamic");
  }
  if (found_host != nullptr) {
    if (dlsym(found_host->library, kVersionSymbol) == reinterpret_cast<void*>(version.address)) return;
    refuse_host("Staffa is already the backend of another copy of MNN in this process");
  }
  if (std::string_view(version()) != kCheckedVersion) {
    refuse_host("this is MNN " + std::string(version()) + ", and Staffa's backend was checked with MNN " +
                kCheckedVersion + " alone. MNN changes its backends' interface between releases, so use " +
                kCheckedVersion);
  }

  const auto find = [handle](const char* symbol) {
    void* address = dlsym(handle, symbol);
    if (address == nullptr) refuse_host("this build of MNN does not export " + std::string(symbol));
    return Exports::Symbol{address};
  };
  const bool has_old_text = dlsym(handle, kOldTextSymbol) != nullptr;
  if (has_old_text) {
    construct_old_text = find("_ZNSsC1EPKcRKSaIcE");
    destroy_old_text = find("_ZNSsD1Ev");
  } else if (dlsym(handle, kOwnTextSymbol) == nullptr) {
    refuse_host("this MNN was built with another C++ library than Staffa's backend; build both with one");
  }
  const Host candidate{{find}, handle, has_old_text};
  if (!(has_old_text ? has_declared_layouts<OldText>(candidate)
                     : has_declared_layouts<std::string>(candidate))) {
    refuse_host(std::string("this MNN says that it is ") + kCheckedVersion +
                ", but its classes differ from that release's; build it from the release's tag");
  }
  found_host = new Host(candidate);
}

const Host& host() { return *found_host; }

std::vector<int64_t> shape_of(const Tensor& tensor) {
  std::vector<int64_t> shape;
  for (const Dimension& dimension : std::span(tensor.dimensions, tensor.rank))
    shape.push_back(dimension.extent);
  return shape;
}

staffa_type type_of(const Tensor& tensor) {
  const auto is = [&](TypeCode code, int bits) {
    return tensor.type.code == code && tensor.type.bits == bits;
  };
  if (is(TypeCode::kFloat, 32)) return STAFFA_FLOAT32;
  if (is(TypeCode::kInt, 32)) return STAFFA_INT32;
  if (is(TypeCode::kInt, 8)) return STAFFA_INT8;
  return is(TypeCode::kUnsigned, 8) ? STAFFA_UINT8 : 0;
}

size_t plain_bytes(const Tensor& tensor) {
  size_t bytes = tensor.type.bits / 8;
  for (const Dimension& dimension : std::span(tensor.dimensions, tensor.rank)) bytes *= dimension.extent;
  return bytes;
}

OwnTensor plain_tensor_like(const Tensor& tensor) {
  const std::vector<int64_t> shape = shape_of(tensor);
  const bool has_channels_last = tensor.description().format == Format::kChannelsLast;
  OwnTensor plain(
      host().create_tensor(std::vector<int32_t>(shape.begin(), shape.end()), tensor.type, nullptr,
                           has_channels_last ? DimensionType::kChannelsLast : DimensionType::kChannelsFirst));
  if (plain->host == nullptr && plain_bytes(tensor) > 0) throw std::bad_alloc();
  return plain;
}

void say(const std::string& message) {
#ifdef __ANDROID__
  syslog(LOG_WARNING, "staffa: %s", message.c_str());
#else
  std::fprintf(stderr, "staffa: %s\n", message.c_str());
#endif
}

}  // namespace staffa::mnn
