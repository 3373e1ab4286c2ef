// A call in the interface's C structs. Libraries keep pointers into these, so they never move.
#pragma once

#include <deque>

#include "udo/call.h"

namespace staffa::udo {

class CStructs {
 public:
  // It copies the parameters, since a library may write to them. Inputs and outputs start with no data.
  explicit CStructs(const Call& call);
  CStructs(const CStructs&) = delete;
  CStructs& operator=(const CStructs&) = delete;

  SnpeUdo_OpDefinition_t& definition() { return definition_; }
  std::span<SnpeUdo_TensorParam_t> inputs() { return inputs_; }
  std::span<SnpeUdo_TensorParam_t> outputs() { return outputs_; }

 private:
  SnpeUdo_TensorParam_t tensor_for(const Form& form, Core core);
  SnpeUdo_Param_t parameter_for(const Argument& argument, Core core);

  std::deque<std::string> texts_;
  std::deque<std::array<uint32_t, kMaxRank>> dimensions_;
  std::deque<AlignedBuffer> elements_;
  std::vector<SnpeUdo_Param_t> parameters_;
  std::vector<SnpeUdo_TensorParam_t> inputs_;
  std::vector<SnpeUdo_TensorParam_t> outputs_;
  SnpeUdo_OpDefinition_t definition_{};
};

}  // namespace staffa::udo
