#include "loader/matrix_queue.h"

#include "loader/power.h"
#include "loader/resources.h"
#include "loader/trouble.h"

namespace fastrpc_emulator {
namespace {

void run_queue() {
  ThreadHead& thread = thread_head();
  if (!is_matrix_unit_powered()) crash("HMX: an instruction ran without a power vote");
  matrix_queue().count = kQueuedPackets - thread.room;
  ask_host(kWantsMatrixUnit);
  add_unit_cycles(matrix_queue().cycles);
  thread.next = nullptr;
  thread.room = 0;
}

}  // namespace

void make_room_in_matrix_queue() {
  ThreadHead& thread = thread_head();
  if (thread.next != nullptr) run_queue();
  if (device.architecture < kFirstWithMatrixUnit) crash("HMX: this Hexagon has no matrix unit");
  if (matrix_unit_locker() == 0) crash("HMX: an instruction ran without compute_resource_hmx_lock");
  if (matrix_unit_locker() != this_thread_id())
    crash("HMX: an instruction ran on a thread other than the one that holds the lock");
  if (!is_matrix_unit_powered()) crash("HMX: an instruction ran without a power vote");
  if (pose == Pose::kCrash) crash("HMX: a crash was injected");
  thread.next = matrix_queue().packets;
  thread.room = kQueuedPackets;
}

void run_matrix_queue_uncounted() {
  const Uncounted uncounted;
  run_queue();
}

}  // namespace fastrpc_emulator
