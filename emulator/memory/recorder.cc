#include "memory/recorder.h"

#include <algorithm>

namespace fastrpc_emulator {

PacketNote PacketNote::of(std::span<const uint32_t> words, uint16_t index) {
  PacketNote note{.index = index};
  bool is_extended = false;
  for (const uint32_t word : words) {
    // Parse bits of 0 mark a pair of short instructions.
    if ((word >> 14 & 3) == 0) break;
    const uint32_t type = word >> 21 & 7;
    const uint32_t form = word >> 5 & 7;
    if (word >> 26 == 0b001010) {
      note.stores_vector = note.stores_vector || type % 2 == 1 || (type >= 4 && form <= 1);
      note.is_unaligned = note.is_unaligned || (type <= 1 && form == 7) || (type == 5 && form >= 6);
    } else if (!is_extended && is_post(word)) {
      note.posts = true;
      note.mailbox_offset = offset_of_post(word);
    }
    is_extended = word >> 28 == 0;
  }
  return note;
}

void Recorder::open(uint64_t packet, const MemoryEvent& event) {
  using enum MemoryEvent::Kind;
  if (open_packet_ != kNoPacket) {
    open_.packets = static_cast<uint16_t>(std::min<uint64_t>(open_packet_ - last_packet_, UINT16_MAX));
    open_.is_unaligned = open_.is_unaligned && (open_.kind == kVectorLoad || open_.kind == kVectorStore);
    trace_.events.push_back(open_);
    last_packet_ = open_packet_;
  }
  open_ = event;
  open_packet_ = packet;
}

void Recorder::post(PacketNote note, const Mailbox& mailbox) {
  using enum MemoryEvent::Kind;
  const uint64_t packet = std::max(block_start_ + note.index, open_packet_ != kNoPacket ? open_packet_ : 0);
  const uint32_t offset = note.mailbox_offset;
  if (offset < sizeof(mailbox.lines)) {
    // Each of dcfetch's offsets, which count double words, has a word of its own.
    return open(packet, MemoryEvent{.address = mailbox.lines[offset / 4] + 2 * offset, .kind = kFetchToL1});
  }
  const bool is_short = offset == offsetof(Mailbox, short_box_start);
  const uint32_t box = mailbox.box[0];
  trace_.boxes.push_back(is_short ? FetchBox{box >> 16, box >> 8 & 0xFF, box & 0xFF}
                                  : FetchBox{mailbox.box[1] & 0xFFFF, box >> 16, box & 0xFFFF});
  open(packet,
       MemoryEvent{.address = is_short ? mailbox.short_box_start : mailbox.box_start, .kind = kFetchToL2});
}

void Recorder::hand_over(ThreadTrace& trace) {
  open(kNoPacket, {});
  last_packet_ = next_block_;
  const auto move = [](auto& from, auto& to) {
    if (to.empty()) return to.swap(from);
    to.insert(to.end(), from.begin(), from.end());
    from.clear();
  };
  move(trace_.events, trace.events);
  move(trace_.boxes, trace.boxes);
}

}  // namespace fastrpc_emulator
