#include "loader/trouble.h"

namespace fastrpc_emulator {

constinit Trouble due_trouble = Trouble::kNone;
constinit Pose pose = Pose::kWorking;

void make_trouble(bool has_worked) {
  if (due_trouble == Trouble::kCrash && has_worked) crash("a crash was injected");
  if (has_worked) return;
  if (due_trouble == Trouble::kHang) {
    while (true) sleep_for(1, 0);
  }
  if (due_trouble != Trouble::kStall) return;
  sleep_for(1, 0);
  due_trouble = Trouble::kNone;
}

}  // namespace fastrpc_emulator
