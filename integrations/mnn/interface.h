// What a backend must know of MNN 3.6.1's classes, whose headers MNN does not install. Only the order and the
// types of the members and virtual functions matter, so the names are Staffa's. `Text` is MNN's std::string.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <utility>
#include <vector>

namespace staffa::mnn {

inline constexpr const char* kCheckedVersion = "3.6.1";

// NOLINTBEGIN(performance-enum-size): MNN's enums are ints.
enum class ForwardType : int32_t { kCpu = 0, kHexagon = 10, kCpuExtension = 13 };
enum class ErrorCode : int32_t { kNone = 0, kOutOfMemory = 1, kNotSupported = 2, kNoExecution = 4 };
enum class Format : int32_t { kChannelsFirst = 0, kChannelsLast = 1, kPacked = 2 };
enum class DimensionType : int32_t { kChannelsLast = 0, kChannelsFirst = 1 };
enum class Usage : int32_t { kNormal, kInput, kOutput, kConstant, kTrainable };
enum class Storage : int32_t { kStatic = 0 };
enum class Power : int32_t { kNormal, kHigh, kLow };
enum class TypeCode : int32_t { kInt, kUnsigned, kFloat };
enum class SessionMode : int32_t { kRelease = 1, kDeferResize = 7 };
// `kOrigin` has MNN pass operators as the file has them, and not broken down into copies and loops.
enum class CompilerType : int32_t { kOrigin = 1 };
// NOLINTEND(performance-enum-size)

// ---- Tensors ----

struct ElementType {
  TypeCode code;
  uint8_t bits;
  uint16_t lanes;
};

struct Dimension {
  int32_t first;
  int32_t extent;
  int32_t stride;
  uint32_t flags;
};

struct Quantization {
  float scale;
  float zero;
  float lowest;
  float highest;
};

// Only its start. MNN makes and destroys these three.
struct Description {
  Format format;
  int32_t memory_type;
  std::weak_ptr<void> raster_command;
  int32_t reads_left;  // During a resize, by the commands that have not been resized yet.
  Usage usage;
  std::array<void*, 3> regions;
  std::array<Dimension, 9> dimensions;
  std::shared_ptr<void> tensor_array;
  std::shared_ptr<Quantization> quantization;
};

struct Placement {
  std::shared_ptr<Description> description;
  void* memory;
  int32_t offset;
  void* backend;
};

struct Tensor {
  Description& description() const { return *placement->description; }

  uint64_t device;
  const void* device_interface;
  void* host;
  uint64_t flags;
  ElementType type;
  int32_t rank;
  Dimension* dimensions;
  void* padding;
  Placement* placement;
};

using Tensors = std::vector<Tensor*>;

// A FlatBuffers table.
struct Op;

// ---- What a backend implements ----

struct BackendConfig {
  int32_t memory = 0;
  Power power = Power::kNormal;
  int32_t precision = 0;
  size_t flags = 0;
};

struct BackendInfo {
  ForwardType type = ForwardType::kCpu;
  int32_t threads = 1;
  BackendConfig* config = nullptr;
  int32_t mode = 0;
  int32_t allocator = 0;
};

class Memory {
 public:
  virtual ~Memory() = default;
  virtual std::array<void*, 3> chunk() { return {}; }

  int32_t references = 1;
};

class Execution {
 public:
  explicit Execution(void* owner) : backend(owner) {}
  virtual ~Execution() = default;
  virtual ErrorCode resize(const Tensors& inputs, const Tensors& outputs) = 0;
  virtual ErrorCode execute(const Tensors& inputs, const Tensors& outputs) = 0;
  virtual bool clone(void* /*backend*/, const Op* /*op*/, Execution** /*copy*/) { return false; }

  bool is_valid = true;
  bool needs_memory = true;
  void* backend;
};

template <typename Text>
class Backend {
 public:
  virtual ~Backend() = default;
  virtual Execution* create(const Tensors& inputs, const Tensors& outputs, const Op* op) = 0;
  virtual void begin_resize() = 0;
  virtual ErrorCode end_resize() = 0;
  virtual void begin_execution() const {}
  virtual void end_execution() const {}
  virtual const void* runtime() = 0;
  virtual Memory* acquire(Tensor* tensor, Storage storage) = 0;
  virtual bool select_allocator(int /*index*/, int /*count*/) { return false; }
  virtual bool tensor_info(const Tensor* /*tensor*/, void* /*info*/) { return false; }
  virtual bool clear_buffers() = 0;
  virtual void copy(Tensor* from, Tensor* to) const = 0;
  virtual void* map(int /*access*/, DimensionType /*order*/, const Tensor* /*tensor*/) { return nullptr; }
  virtual bool unmap(int /*access*/, DimensionType /*order*/, const Tensor* /*tensor*/, void* /*data*/) {
    return false;
  }
  virtual int synchronize(int /*access*/, bool /*to_cpu*/, const Tensor* /*tensor*/) { return 0; }

  Text npu_folder{"."};
  ForwardType type = ForwardType::kHexagon;
  void* meta = nullptr;
};

// MNN assigns to all of these, so the strings must be its own kind.
template <typename Text>
struct RuntimeHints {
  std::array<int32_t, 6> first_numbers = {0, 3, 50, 0, 8, -1};
  std::array<Text, 4> paths{};
  std::array<int32_t, 4> middle_numbers = {1024, 0, 10, 0};
  std::array<bool, 2> flags = {true, false};
  std::vector<int32_t> cores;
  std::array<int32_t, 2> last_numbers = {41, 2};
};

template <typename Text>
class Runtime {
 public:
  virtual CompilerType compiler_type() const { return CompilerType::kOrigin; }
  virtual ~Runtime() = default;
  virtual Backend<Text>* create(const BackendConfig* config, Backend<Text>* origin) const = 0;
  virtual void reset(int threads, const BackendConfig* config, bool is_full) = 0;
  virtual void collect_garbage(int /*level*/) {}
  virtual float megabytes() { return 0; }
  virtual bool set_cache_path(const char* /*path*/, int /*mode*/) { return false; }
  virtual bool set_cache(const void* /*bytes*/, size_t /*size*/) { return true; }
  virtual std::pair<const void*, size_t> cache() { return {}; }
  virtual int status(int /*question*/) const { return 0; }
  virtual bool check_info(BackendInfo& /*info*/) const { return true; }
  virtual bool measure(const Tensors& /*inputs*/, const Tensors& /*outputs*/, const Op* /*op*/,
                       void* /*cost*/) const {
    return true;
  }
  virtual void mark_ready(const Tensors& /*inputs*/, const Tensors& /*outputs*/, const Op* /*op*/) {}
  virtual void begin_concurrency() const {}
  virtual void end_concurrency() const {}
  virtual float last_gpu_milliseconds() const { return -1; }

  std::atomic_bool is_cancelled = false;
  int32_t current_status = 0;
  int32_t execution_status = 0;
  void* meta = nullptr;
  std::future<int> tuning;
  RuntimeHints<Text> hints;
};

template <typename Text>
class RuntimeCreator {
 public:
  virtual ~RuntimeCreator() = default;
  virtual Runtime<Text>* create(const BackendInfo& info) const = 0;
  virtual bool validate(BackendInfo& info) const {
    info.mode = 0;
    return true;
  }
  virtual bool device_info(const Text& /*key*/, Text& /*value*/) const { return false; }
  // With false, MNN adds no casts, and the tensors of a quantised model stay float32 and keep their scales.
  virtual bool set_quantization(const Op* /*op*/, const Tensors& /*inputs*/,
                                const Tensors& /*outputs*/) const {
    return false;
  }
};

// ---- What the backend calls ----

struct Interpreter;
struct InterpreterSession;

template <typename Text>
struct ScheduleConfig {
  std::vector<Text> saved_tensors;
  ForwardType type = ForwardType::kCpu;
  int32_t threads = 1;
  struct {
    std::vector<Text> inputs;
    std::vector<Text> outputs;
    int32_t mode = 0;
  } path;
  ForwardType backup_type = ForwardType::kCpu;
  BackendConfig* config = nullptr;
};

// The address of an exported function. A member function takes its object first.
template <typename Signature>
struct Export {
  Signature* address;

  auto operator()(auto&&... arguments) const {
    return address(std::forward<decltype(arguments)>(arguments)...);
  }
};

// `find` gives the address of a symbol.
struct Exports {
  struct Symbol {
    template <typename Signature>
    operator Export<Signature>() const {
      return {reinterpret_cast<Signature*>(address)};
    }
    void* address;
  };

  std::function<Symbol(const char*)> find;

  Export<const void*(ForwardType)> get_creator = find("_ZN3MNN25MNNGetExtraRuntimeCreatorE14MNNForwardType");
  Export<bool(ForwardType, const void*, bool)> insert_creator =
      find("_ZN3MNN28MNNInsertExtraRuntimeCreatorE14MNNForwardTypePKNS_14RuntimeCreatorEb");

  Export<Tensor*(const std::vector<int32_t>&, ElementType, void*, DimensionType)> create_tensor =
      find("_ZN3MNN6Tensor6createERKSt6vectorIiSaIiEE13halide_type_tPvNS0_13DimensionTypeE");
  Export<void(Tensor*)> destroy_tensor = find("_ZN3MNN6Tensor7destroyEPS0_");
  Export<size_t(const Tensor*)> stored_bytes = find("_ZNK3MNN6Tensor5usizeEv");
  // Between two tensors in the host's memory, from one format to another.
  Export<bool(const Tensor*, const Tensor*)> convert = find("_ZN3MNN16MNNCPUCopyBufferEPKNS_6TensorES2_");
  // Into the first, by its backend.
  Export<bool(Tensor*, const Tensor*)> fill = find("_ZN3MNN6Tensor18copyFromHostTensorEPKS0_");

  Export<Interpreter*(const void*, size_t)> create_interpreter =
      find("_ZN3MNN11Interpreter16createFromBufferEPKvm");
  Export<void(Interpreter*)> destroy_interpreter = find("_ZN3MNN11Interpreter7destroyEPS0_");
  Export<void(Interpreter*, SessionMode)> set_mode =
      find("_ZN3MNN11Interpreter14setSessionModeENS0_11SessionModeE");
  Export<void(Interpreter*, const char*, size_t)> set_external_file =
      find("_ZN3MNN11Interpreter15setExternalFileEPKcm");
  Export<InterpreterSession*(Interpreter*, const void*)> create_session =
      find("_ZN3MNN11Interpreter13createSessionERKNS_14ScheduleConfigE");
  Export<bool(Interpreter*, InterpreterSession*)> release_session =
      find("_ZN3MNN11Interpreter14releaseSessionEPNS_7SessionE");
  Export<void(Interpreter*, InterpreterSession*)> resize_session =
      find("_ZN3MNN11Interpreter13resizeSessionEPNS_7SessionE");
  Export<bool(Interpreter*, InterpreterSession*, int, void*)> session_info =
      find("_ZN3MNN11Interpreter14getSessionInfoEPKNS_7SessionENS0_15SessionInfoCodeEPv");
  Export<ErrorCode(Interpreter*, InterpreterSession*)> run_session =
      find("_ZNK3MNN11Interpreter10runSessionEPNS_7SessionE");
  Export<Tensor*(Interpreter*, InterpreterSession*, const char*)> session_input =
      find("_ZN3MNN11Interpreter15getSessionInputEPKNS_7SessionEPKc");
  Export<Tensor*(Interpreter*, InterpreterSession*, const char*)> session_output =
      find("_ZN3MNN11Interpreter16getSessionOutputEPKNS_7SessionEPKc");
};

inline constexpr int kResizeStatus = 3;  // For `session_info`. It is 0 once a session can run.
inline constexpr const char* kVersionSymbol = "_ZN3MNN10getVersionEv";

// This function takes a std::string, so its name tells which kind MNN was built with.
#define STAFFA_MNN_TEXT_SYMBOL(string) "_ZN3MNN9Execution18searchExtraCreatorERK" string "14MNNForwardType"
inline constexpr const char* kOldTextSymbol = STAFFA_MNN_TEXT_SYMBOL("Ss");
inline constexpr const char* kOwnTextSymbol =
#if defined(__ANDROID__)
    STAFFA_MNN_TEXT_SYMBOL("NSt6__ndk112basic_stringIcNS1_11char_traitsIcEENS1_9allocatorIcEEEE");
#elif defined(_LIBCPP_VERSION)
    STAFFA_MNN_TEXT_SYMBOL("NSt3__112basic_stringIcNS1_11char_traitsIcEENS1_9allocatorIcEEEE");
#elif _GLIBCXX_USE_CXX11_ABI
    STAFFA_MNN_TEXT_SYMBOL("NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
#else
    kOldTextSymbol;
#endif

}  // namespace staffa::mnn
