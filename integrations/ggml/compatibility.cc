#include "compatibility.h"

#include <ggml-impl.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "turns.h"

#define GGML_COMMON_DECL_CPP
#include <ggml-common.h>

namespace staffa::ggml {
namespace {

void require_same(bool is_same, const std::string& what) {
  if (is_same) return;
  const std::string found = &ggml_version != nullptr ? ggml_version() : "from before ggml_version()";
  throw Exception(
      STAFFA_UNSUPPORTED,
      "this backend was built for ggml " STAFFA_GGML_VERSION ", from " STAFFA_GGML_ORIGIN
      ". The program has ggml " +
          found + ", which differs in " + what +
          ". Use that llama.cpp, or build Staffa with STAFFA_LLAMA_CPP_DIR set to the source of yours");
}

void require_same_functions() {
  require_same(&ggml_backend_buft_alloc_buffer_n != nullptr && &ggml_flash_attn_ext_rows != nullptr &&
                   &ggml_prec_set_src != nullptr && &ggml_rope_set_offset != nullptr &&
                   &ggml_rope_set_truncate != nullptr,
               "its functions");
}

// In rising order, as ggml does not check a number that lies beyond its own.
void require_same_types() {
  const auto require_type = [](ggml_type type, std::string_view name, size_t bytes) {
    require_same(ggml_type_name(type) == name && ggml_type_size(type) == bytes,
                 "the type " + std::string(name));
  };
  require_type(GGML_TYPE_F32, "f32", sizeof(float));
  require_type(GGML_TYPE_F16, "f16", sizeof(ggml_fp16_t));
  require_type(GGML_TYPE_Q4_0, "q4_0", sizeof(block_q4_0));
  require_type(GGML_TYPE_Q4_1, "q4_1", sizeof(block_q4_1));
  require_type(GGML_TYPE_Q5_0, "q5_0", sizeof(block_q5_0));
  require_type(GGML_TYPE_Q5_1, "q5_1", sizeof(block_q5_1));
  require_type(GGML_TYPE_Q8_0, "q8_0", sizeof(block_q8_0));
  require_type(GGML_TYPE_Q4_K, "q4_K", sizeof(block_q4_K));
  require_type(GGML_TYPE_Q5_K, "q5_K", sizeof(block_q5_K));
  require_type(GGML_TYPE_Q6_K, "q6_K", sizeof(block_q6_K));
  require_type(GGML_TYPE_I32, "i32", sizeof(int32_t));
  require_type(GGML_TYPE_I64, "i64", sizeof(int64_t));
}

// Has ggml make one node of each kind, and reads them as the backend would.
class SampleGraph {
 public:
  void require_same_tensors() {
    // Each of a context's objects has a header, and the first tensor follows the first.
    const auto header =
        static_cast<size_t>(reinterpret_cast<char*>(x_) - static_cast<char*>(ggml_get_mem_buffer(get())));
    require_same(ggml_tensor_overhead() == header + sizeof(ggml_tensor), "the size of a tensor");
    ggml_set_name(x_, "x");
    ggml_set_output(x_);
    ggml_set_input(mask_);
    const ggml_tensor* view = ggml_view_1d(get(), x_, 2, 4);
    require_same(x_->type == GGML_TYPE_F32 && x_->ne[0] == kSide && x_->ne[2] == 1 &&
                     x_->nb[1] == kSide * sizeof(float) && x_->flags == GGML_TENSOR_FLAG_OUTPUT &&
                     mask_->flags == GGML_TENSOR_FLAG_INPUT && x_->name == std::string_view("x") &&
                     view->view_src == x_ && view->view_offs == 4,
                 "the fields of a tensor");
  }

  void require_same_operators() {
    ggml_tensor* y = ggml_dup_tensor(get(), x_);
    require_node(y, GGML_OP_NONE, "NONE", {});
    require_node(ggml_add(get(), x_, y), GGML_OP_ADD, "ADD", {x_, y});
    require_node(ggml_sub(get(), x_, y), GGML_OP_SUB, "SUB", {x_, y});
    require_node(ggml_mul(get(), x_, y), GGML_OP_MUL, "MUL", {x_, y});
    require_node(ggml_rms_norm(get(), x_, 3), GGML_OP_RMS_NORM, "RMS_NORM", {x_}, {bits_of(3)});
    ggml_tensor* product = ggml_mul_mat(get(), x_, y);
    ggml_prec_set_src(product, GGML_PREC_Q8, 1);
    require_node(product, GGML_OP_MUL_MAT, "MUL_MAT", {x_, y}, {0, GGML_HINT_NONE, 0, GGML_PREC_Q8});
    require_node(ggml_cont(get(), x_), GGML_OP_CONT, "CONT", {x_});
    require_node(ggml_reshape(get(), x_, y), GGML_OP_RESHAPE, "RESHAPE", {x_});
    require_node(ggml_view_1d(get(), x_, 1, 0), GGML_OP_VIEW, "VIEW", {x_});
    require_node(ggml_permute(get(), x_, 0, 1, 2, 3), GGML_OP_PERMUTE, "PERMUTE", {x_}, {0, 1, 2, 3});
    require_node(ggml_transpose(get(), x_), GGML_OP_TRANSPOSE, "TRANSPOSE", {x_});
    require_node(ggml_get_rows(get(), x_, rows_), GGML_OP_GET_ROWS, "GET_ROWS", {x_, rows_});
    require_node(ggml_set_rows(get(), mask_, x_, rows_), GGML_OP_SET_ROWS, "SET_ROWS", {x_, rows_, mask_});
    require_node(ggml_soft_max_ext(get(), x_, mask_, 2, 3), GGML_OP_SOFT_MAX, "SOFT_MAX", {x_, mask_},
                 {bits_of(2), bits_of(3)});
    require_same_rope();
    require_node(ggml_flash_attn_ext_rows(get(), x_, y, y, mask_, rows_, 2, 3, 4), GGML_OP_FLASH_ATTN_EXT,
                 "FLASH_ATTN_EXT", {x_, y, y, mask_, nullptr, rows_}, {bits_of(2), bits_of(3), bits_of(4)});
    require_node(ggml_swiglu_swapped(get(), x_), GGML_OP_GLU, "GLU", {x_}, {GGML_GLU_OP_SWIGLU, 1});
    require_node(ggml_geglu_split(get(), x_, y), GGML_OP_GLU, "GLU", {x_, y}, {GGML_GLU_OP_GEGLU});
    require_node(ggml_geglu_quick(get(), x_), GGML_OP_GLU, "GLU", {x_}, {GGML_GLU_OP_GEGLU_QUICK});
  }

  void require_same_graphs() {
    ggml_tensor* doubled = ggml_add(get(), x_, x_);
    ggml_cgraph* graph = ggml_new_graph_custom(get(), 16, false);
    ggml_build_forward_expand(graph, ggml_mul(get(), doubled, doubled));
    // The nodes follow the struct.
    require_same(ggml_graph_nodes(graph) == reinterpret_cast<ggml_tensor**>(graph + 1) &&
                     graph->nodes == ggml_graph_nodes(graph) && graph->n_nodes == 2 && graph->uid == 0 &&
                     graph->visited_hash_set.size >= 16 && graph->visited_hash_set.size < 1024 &&
                     ggml_node_get_use_count(graph, 0) == 2 && doubled->flags == GGML_TENSOR_FLAG_COMPUTE,
                 "the fields of a graph");
  }

 private:
  static constexpr int64_t kSide = 8;

  static int32_t bits_of(float real) { return std::bit_cast<int32_t>(real); }
  ggml_context* get() const { return context_.get(); }

  static void require_node(const ggml_tensor* node, ggml_op op, const std::string& name,
                           std::vector<const ggml_tensor*> sources, std::vector<int32_t> settings = {}) {
    sources.resize(GGML_MAX_SRC);
    settings.resize(std::size(node->op_params));
    require_same(node->op == op && ggml_op_name(op) == name, "the number of " + name);
    require_same(std::ranges::equal(node->src, sources) && std::ranges::equal(node->op_params, settings),
                 "the operands of " + name);
  }

  void require_same_rope() {
    ggml_tensor* heads = ggml_new_tensor_3d(get(), GGML_TYPE_F32, kSide, 1, kSide);
    ggml_tensor* node = ggml_rope_ext(get(), heads, rows_, x_, 4, GGML_ROPE_TYPE_NEOX, 5, 6, 7, 8, 9, 10, 11);
    const RopeSettings due{0, 4, GGML_ROPE_TYPE_NEOX, 1, 5, 6, 7, 8, 9, 10, 11, {}, 2};
    const auto words = std::bit_cast<std::array<int32_t, sizeof(due) / sizeof(int32_t)>>(due);
    require_node(ggml_rope_set_offset(ggml_rope_set_truncate(node, false), 2), GGML_OP_ROPE, "ROPE",
                 {heads, rows_, x_}, {words.begin(), words.end()});
  }

  std::unique_ptr<ggml_context, void (*)(ggml_context*)> context_{ggml_init({1 << 16, nullptr, true}),
                                                                  ggml_free};
  ggml_tensor* x_ = ggml_new_tensor_2d(get(), GGML_TYPE_F32, kSide, kSide);
  ggml_tensor* mask_ = ggml_new_tensor_2d(get(), GGML_TYPE_F16, kSide, kSide);
  ggml_tensor* rows_ = ggml_new_tensor_1d(get(), GGML_TYPE_I32, kSide);
};

// One of ggml's objects, with room for a larger one. Every word is a function that takes anything, and gives
// a pointer to zeros.
template <typename Object>
class Decoy {
 public:
  Decoy() { std::ranges::fill(words_, &answer<false>); }

  Object* get() { return reinterpret_cast<Object*>(words_.data()); }

  // Whether `call` gets to the function in this slot.
  template <typename Slot>
  bool reaches(Slot& slot, const auto& call) {
    const Answer marked = &answer<true>;
    const Slot before = slot;
    std::memcpy(static_cast<void*>(&slot), static_cast<const void*>(&marked), sizeof(slot));
    was_reached = false;
    call();
    slot = before;
    return was_reached;
  }

 private:
  using Answer = const void* (*)();

  template <bool kIsMarked>
  static const void* answer() {
    static constexpr std::array<uint64_t, 128> kZeros{};
    was_reached = was_reached || kIsMarked;
    return kZeros.data();
  }

  static inline thread_local bool was_reached = false;
  std::array<Answer, 2 * sizeof(Object) / sizeof(Answer) + 32> words_;
};

#define STAFFA_REQUIRE_SLOT(decoy, slot, call)                            \
  require_same((decoy).reaches((decoy).get()->iface.slot, [&] { call; }), \
               "the place of the " #decoy "'s " #slot)

void require_same_buffers() {
  Decoy<ggml_backend_buffer_type> buffer_type;
  ggml_backend_buffer_type_t type = buffer_type.get();
  type->device = nullptr;
  require_same(ggml_backend_buft_get_device(type) == nullptr, "the fields of a buffer type");
  STAFFA_REQUIRE_SLOT(buffer_type, get_name, ggml_backend_buft_name(type));
  STAFFA_REQUIRE_SLOT(buffer_type, alloc_buffer, ggml_backend_buft_alloc_buffer(type, 1));
  STAFFA_REQUIRE_SLOT(buffer_type, alloc_buffer_n, ggml_backend_buft_alloc_buffer_n(type, nullptr, 0));
  STAFFA_REQUIRE_SLOT(buffer_type, get_alignment, ggml_backend_buft_get_alignment(type));
  STAFFA_REQUIRE_SLOT(buffer_type, is_host, ggml_backend_buft_is_host(type));

  Decoy<ggml_backend_buffer> buffer;
  ggml_backend_buffer_t own = buffer.get();
  own->buft = type;
  own->size = sizeof(float);
  own->usage = GGML_BACKEND_BUFFER_USAGE_COMPUTE;
  require_same(ggml_backend_buffer_get_type(own) == type && ggml_backend_buffer_get_size(own) == own->size &&
                   ggml_backend_buffer_get_usage(own) == own->usage,
               "the fields of a buffer");
  float number = 0;
  ggml_tensor tensor{
      .type = GGML_TYPE_F32, .buffer = own, .ne = {1, 1, 1, 1}, .nb = {4, 4, 4, 4}, .data = &number};
  require_same(ggml_get_data(&tensor) == &number, "the fields of a tensor");
  STAFFA_REQUIRE_SLOT(buffer, get_base, ggml_backend_buffer_get_base(own));
  STAFFA_REQUIRE_SLOT(buffer, memset_tensor, ggml_backend_tensor_memset(&tensor, 0, 0, 1));
  STAFFA_REQUIRE_SLOT(buffer, set_tensor, ggml_backend_tensor_set(&tensor, &number, 0, 1));
  STAFFA_REQUIRE_SLOT(buffer, get_tensor, ggml_backend_tensor_get(&tensor, &number, 0, 1));
  STAFFA_REQUIRE_SLOT(buffer, clear, ggml_backend_buffer_clear(own, 0));
}

void require_same_devices() {
  Decoy<ggml_backend_device> device;
  ggml_backend_dev_t own = device.get();
  own->reg = nullptr;
  require_same(ggml_backend_dev_backend_reg(own) == nullptr, "the fields of a device");
  size_t bytes = 0;
  Decoy<ggml_backend_dev_props> properties;
  STAFFA_REQUIRE_SLOT(device, get_name, ggml_backend_dev_name(own));
  STAFFA_REQUIRE_SLOT(device, get_description, ggml_backend_dev_description(own));
  STAFFA_REQUIRE_SLOT(device, get_memory, ggml_backend_dev_memory(own, &bytes, &bytes));
  STAFFA_REQUIRE_SLOT(device, get_type, ggml_backend_dev_type(own));
  STAFFA_REQUIRE_SLOT(device, get_props, ggml_backend_dev_get_props(own, properties.get()));
  STAFFA_REQUIRE_SLOT(device, init_backend, ggml_backend_dev_init(own, nullptr));
  STAFFA_REQUIRE_SLOT(device, get_buffer_type, ggml_backend_dev_buffer_type(own));
  STAFFA_REQUIRE_SLOT(device, buffer_from_host_ptr, ggml_backend_dev_buffer_from_host_ptr(own, &bytes, 1, 1));
  STAFFA_REQUIRE_SLOT(device, supports_op, ggml_backend_dev_supports_op(own, nullptr));
  STAFFA_REQUIRE_SLOT(device, supports_buft, ggml_backend_dev_supports_buft(own, nullptr));
  // ggml has cleared as many bytes as its own properties have.
  const auto* end = reinterpret_cast<const void* const*>(properties.get() + 1);
  require_same(end[-1] == nullptr && end[0] != nullptr, "a device's properties");

  Decoy<ggml_backend> backend;
  backend.get()->device = own;
  require_same(ggml_backend_get_device(backend.get()) == own, "the fields of a backend");
  STAFFA_REQUIRE_SLOT(backend, get_name, ggml_backend_name(backend.get()));
  STAFFA_REQUIRE_SLOT(backend, free, ggml_backend_free(backend.get()));
  STAFFA_REQUIRE_SLOT(backend, graph_compute, ggml_backend_graph_compute_async(backend.get(), nullptr));

  Decoy<ggml_backend_reg> registry;
  STAFFA_REQUIRE_SLOT(registry, get_name, ggml_backend_reg_name(registry.get()));
  STAFFA_REQUIRE_SLOT(registry, get_device_count, ggml_backend_reg_dev_count(registry.get()));
  STAFFA_REQUIRE_SLOT(registry, get_device, ggml_backend_reg_dev_get(registry.get(), 0));
}

#undef STAFFA_REQUIRE_SLOT

}  // namespace

// Each step relies only on what those before it have shown. ggml itself compares GGML_BACKEND_API_VERSION.
void require_compatible_ggml() {
  require_same_functions();
  require_same_types();
  SampleGraph graph;
  graph.require_same_tensors();
  graph.require_same_operators();
  graph.require_same_graphs();
  require_same_buffers();
  require_same_devices();
}

}  // namespace staffa::ggml
