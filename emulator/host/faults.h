// The faults that STAFFA_EMULATOR_FAULT asks for. docs/faults.md has its form.
#pragma once

#include <string>
#include <vector>

#include "wire.h"

namespace fastrpc_emulator {

struct Fault {
  uint32_t result = 0;  // What the function is to return in place of its work.
  Trouble trouble = Trouble::kNone;
};

class Faults {
 public:
  // Counts a call of "open", "invoke", "map", "alloc" or "vote". The counts start again when the variable
  // changes.
  Fault next(std::string_view function, uint32_t method = 0);

 private:
  struct Rule {
    std::string function;
    uint32_t method;  // These two are 0 for any.
    uint32_t turn;
    Fault fault;
    uint32_t calls = 0;
  };

  void read(const std::string& text);

  std::string text_;
  std::vector<Rule> rules_;
};

}  // namespace fastrpc_emulator
