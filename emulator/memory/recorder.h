// Turns the accesses that QEMU reports of one thread into events. QEMU reports a vector load as sixteen
// loads, and a vector store as a store of each byte.
#pragma once

#include <span>
#include <utility>

#include "memory/model.h"

namespace fastrpc_emulator {

// What a packet's words say of its accesses. It travels as the one pointer that QEMU hands back.
struct PacketNote {
  static PacketNote of(std::span<const uint32_t> words, uint16_t index);

  uint16_t index;  // In its block.
  bool stores_vector : 1;
  bool is_unaligned : 1;
  bool posts : 1;  // It stores in the thread's Mailbox.
  uint32_t mailbox_offset;
};

class Recorder {
 public:
  void begin_block(uint32_t packets) { block_start_ = std::exchange(next_block_, next_block_ + packets); }

  void access(PacketNote note, uint32_t address, uint8_t bytes, bool is_store) {
    const uint64_t packet = block_start_ + note.index;
    const bool is_vector_byte = is_store && note.stores_vector && bytes == 1;
    if (packet == open_packet_) {
      // A mask may leave gaps.
      if (is_vector_byte && open_.kind == MemoryEvent::Kind::kVectorStore) {
        ++open_.bytes;
        return;
      }
      if (!is_store && open_.kind == MemoryEvent::Kind::kScalarLoad &&
          address == open_.address + open_.bytes) {
        open_.bytes += bytes;
        if (open_.bytes >= kVectorBytes) open_.kind = MemoryEvent::Kind::kVectorLoad;
        return;
      }
    }
    using enum MemoryEvent::Kind;
    const MemoryEvent::Kind store = is_vector_byte ? kVectorStore : kScalarStore;
    open(packet, MemoryEvent{address, 0, is_store ? store : kScalarLoad, note.is_unaligned, bytes});
  }

  // `mailbox` is the thread's, just after the store.
  void post(PacketNote note, const Mailbox& mailbox);

  // Moves all that it has recorded to the end of `trace`.
  void hand_over(ThreadTrace& trace);

 private:
  static constexpr uint32_t kVectorBytes = 128;
  static constexpr uint64_t kNoPacket = UINT64_MAX;

  void open(uint64_t packet, const MemoryEvent& event);

  ThreadTrace trace_;
  MemoryEvent open_{};  // More accesses may still join it.
  uint64_t open_packet_ = kNoPacket;
  uint64_t last_packet_ = 0;
  uint64_t block_start_ = 0;
  uint64_t next_block_ = 0;
};

}  // namespace fastrpc_emulator
