// The MNN that the backend serves, and its tensors.
#pragma once

#include <string>

#include "interface.h"
#include "staffa/staffa.hpp"

namespace staffa::mnn {

// libstdc++'s std::string from before C++11, which MNN's wheels use. All empty ones point at one static
// object in their C++ library, and freeing another library's would crash. So only MNN's makes and destroys
// them.
class OldText {
 public:
  OldText() : OldText("") {}
  explicit OldText(const char* text);
  OldText(const OldText& other) : OldText(other.text_) {}
  OldText& operator=(const OldText&) = delete;
  ~OldText();

 private:
  char* text_ = nullptr;
};

struct Host : Exports {
  void* library;
  bool has_old_text;
};

// Fails unless `library` is an MNN that was checked, and the same one as in any earlier call that succeeded.
void find_host(const char* library);
const Host& host();

// Calls `work` with a pointer whose type is that of the host's strings.
auto with_host_text(const auto& work) {
  return host().has_old_text ? work(static_cast<OldText*>(nullptr))
                             : work(static_cast<std::string*>(nullptr));
}

std::vector<int64_t> shape_of(const Tensor& tensor);
// 0 where Staffa has no such type.
staffa_type type_of(const Tensor& tensor);
size_t plain_bytes(const Tensor& tensor);

struct DestroyTensor {
  void operator()(Tensor* tensor) const { host().destroy_tensor(tensor); }
};
using OwnTensor = std::unique_ptr<Tensor, DestroyTensor>;
// It has the same axes and memory of its own, and its channels are not packed.
OwnTensor plain_tensor_like(const Tensor& tensor);

// To the standard error, where MNN's own messages go. On Android, to the system's log.
void say(const std::string& message);

}  // namespace staffa::mnn
