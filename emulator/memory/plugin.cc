// The plug-in that feeds the memory model from inside QEMU. The loader speaks to it through a system call
// that Linux lacks.
#include <cstring>
#include <memory>
#include <mutex>

#include "memory/qemu.h"
#include "memory/recorder.h"

namespace fastrpc_emulator {
namespace {

using namespace qemu;

// The stretches of the call in hand. One is replayed when no thread can still be in it.
class Call {
 public:
  void begin(uint32_t vtcm_start, uint32_t vtcm_bytes, bool continues) {
    if (!continues || model_ == nullptr) model_ = std::make_unique<MemoryModel>(vtcm_start, vtcm_bytes);
    continues_ = continues;
    stretches_.clear();
    counts_ = {};
  }

  // A thread that comes late joins the oldest that is left.
  StretchTrace& stretch(uint32_t number) {
    constexpr size_t kOpenStretches = 4;
    if (stretches_.size() >= kOpenStretches) number = std::max(number, stretches_.begin()->first);
    if (stretches_.size() >= kOpenStretches && !stretches_.contains(number)) replay_oldest();
    return stretches_[number];
  }

  MemoryCounts end() {
    while (!stretches_.empty()) replay_oldest();
    return counts_;
  }

 private:
  void replay_oldest() {
    StretchTrace& oldest = stretches_.begin()->second;
    // Within an inference, the workers would be awake already.
    if (oldest.join == Join::kSleeping && std::exchange(continues_, false)) oldest.join = Join::kSpinning;
    if (model_ != nullptr) model_->replay(oldest, counts_);
    stretches_.erase(stretches_.begin());
  }

  std::unique_ptr<MemoryModel> model_;
  std::map<uint32_t, StretchTrace> stretches_;
  MemoryCounts counts_{};
  bool continues_ = false;
};

struct Plugin {
  std::mutex mutex;
  Call call;
  std::map<uint64_t, uint64_t> code;  // Where each library's ends, by its start.
  std::byte* guest_memory = nullptr;
  std::array<Recorder, size_t{16} * kMaxThreads> recorders;
};

// Never destroyed: threads still run while QEMU exits.
Plugin* plugin = nullptr;

// QEMU gives a new thread the number after the highest that is in use.
Recorder& recorder_of(unsigned cpu) { return plugin->recorders[cpu % plugin->recorders.size()]; }

void on_block(unsigned cpu, void* packets) {
  recorder_of(cpu).begin_block(static_cast<uint32_t>(reinterpret_cast<uintptr_t>(packets)));
}

PacketNote note_in(void* pointer) {
  static_assert(sizeof(PacketNote) <= sizeof(pointer));
  PacketNote note;
  std::memcpy(&note, static_cast<const void*>(&pointer), sizeof(note));
  return note;
}

void on_access(unsigned cpu, uint32_t access, uint64_t address, void* own) {
  const PacketNote note = note_in(own);
  const bool is_store = qemu_plugin_mem_is_store(access);
  Recorder& recorder = recorder_of(cpu);
  if (note.posts && is_store) {
    const std::byte* mailbox = plugin->guest_memory + address - note.mailbox_offset;
    return recorder.post(note, *reinterpret_cast<const Mailbox*>(mailbox));
  }
  recorder.access(note, static_cast<uint32_t>(address),
                  static_cast<uint8_t>(1 << qemu_plugin_mem_size_shift(access)), is_store);
}

// The loader's code and its stubs are the emulator's own. Only what they post counts.
void on_translation(uint64_t /*id*/, Block* block) {
  const std::scoped_lock lock(plugin->mutex);
  const uint64_t start = qemu_plugin_tb_vaddr(block);
  const auto after = plugin->code.upper_bound(start);
  const bool is_library = after != plugin->code.begin() && start < std::prev(after)->second;
  const size_t packets = qemu_plugin_tb_n_insns(block);
  if (is_library)
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, kNoRegisters, reinterpret_cast<void*>(packets));
  for (size_t i = 0; i < packets; ++i) {
    Instruction* packet = qemu_plugin_tb_get_insn(block, i);
    if (plugin->guest_memory == nullptr)
      plugin->guest_memory = static_cast<std::byte*>(qemu_plugin_insn_haddr(packet)) - start;
    const PacketNote note = PacketNote::of(
        {static_cast<const uint32_t*>(qemu_plugin_insn_data(packet)), qemu_plugin_insn_size(packet) / 4},
        static_cast<uint16_t>(is_library ? i : 0));
    if (!is_library && !note.posts) continue;
    void* own = nullptr;
    std::memcpy(static_cast<void*>(&own), &note, sizeof(note));
    qemu_plugin_register_vcpu_mem_cb(packet, on_access, kNoRegisters, kLoadsAndStores, own);
  }
}

void hear(unsigned cpu, ModelNews news, uint32_t a, uint32_t b, uint32_t c) {
  const std::scoped_lock lock(plugin->mutex);
  switch (news) {
    case ModelNews::kLibrary:
      std::erase_if(plugin->code, [&](const auto& old) { return old.first < c && a < old.second; });
      plugin->code[a] = b;
      return;
    case ModelNews::kCallBegins:
      return plugin->call.begin(a, b, c != 0);
    case ModelNews::kPackets: {
      ThreadTrace& trace = plugin->call.stretch(a).threads[cpu];
      trace.packets += b;
      return recorder_of(cpu).hand_over(trace);
    }
    case ModelNews::kUnitCycles:
      plugin->call.stretch(a).unit_cycles += b;
      return;
    case ModelNews::kJoin:
      plugin->call.stretch(a).join = static_cast<Join>(b);
      return;
    case ModelNews::kCallEnds:
      *reinterpret_cast<MemoryCounts*>(plugin->guest_memory + a) = plugin->call.end();
      return;
  }
}

void on_system_call(uint64_t /*id*/, unsigned cpu, int64_t number, Word news, Word a, Word b, Word c, Word,
                    Word, Word, Word) {
  if (number != kModelCall) return;
  hear(cpu, static_cast<ModelNews>(news), static_cast<uint32_t>(a), static_cast<uint32_t>(b),
       static_cast<uint32_t>(c));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int qemu_plugin_version = kInterfaceVersion;

int qemu_plugin_install(uint64_t id, const void* /*system*/, int /*count*/, char** /*arguments*/) {
  plugin = new Plugin;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, on_system_call);
  return 0;
}
}
#pragma GCC visibility pop

}  // namespace fastrpc_emulator
