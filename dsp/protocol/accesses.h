// How a command's footprint is written down.
#pragma once

#include "protocol/commands.h"
#include "protocol/size.h"

namespace staffa::dsp {

// Working memory holds nothing before or after its command. The fast kind is worth a place in VTCM.
enum class Use : uint8_t { kReads, kWrites, kWorks, kWorksFast };

// From the first byte that is touched to the last. A kernel may also load kSlackBytes beyond what it reads.
struct Access {
  Ref start;
  uint32_t bytes;  // Size::kTooLarge stands for any more.
  uint16_t field;  // The offset in `Command::bytes` of the Ref that `start` came from.
  uint8_t alignment;
  Use use;
};

inline uint64_t end_of(const Access& access) { return uint64_t{access.start.offset} + access.bytes; }

// Whether one writes what the other touches.
inline bool collide(const Access& a, const Access& b) {
  return (a.use != Use::kReads || b.use != Use::kReads) && a.start.region == b.start.region &&
         a.start.offset < end_of(b) && b.start.offset < end_of(a);
}

class Footprint {
 public:
  const Access* begin() const { return accesses_; }
  const Access* end() const { return accesses_ + count_; }
  // Whether the command's fields agree with each other. If not, its kernel might touch anything.
  bool is_consistent() const { return is_consistent_; }

  void expect(bool condition) { is_consistent_ = is_consistent_ && condition; }
  void add(const Access& access) {
    expect(count_ < kCapacity);
    if (count_ < kCapacity) accesses_[count_++] = access;
  }

 private:
  // Each access has a Ref of its own in the command.
  static constexpr uint32_t kCapacity = uint32_t{sizeof(Command::bytes)} / uint32_t{sizeof(Ref)};

  Access accesses_[kCapacity];
  uint32_t count_ = 0;
  bool is_consistent_ = true;
};

class AccessRecorder {
 public:
  AccessRecorder(const Command& command, uint32_t workers, Footprint& footprint)
      : workers_(workers), command_(command), footprint_(footprint) {}

 protected:
  void expect(bool condition) { footprint_.expect(condition); }

  // `field` is a member of the command.
  void touches(const Ref& field, Size bytes, uint32_t alignment, Use use) {
    const auto offset = reinterpret_cast<const uint8_t*>(&field) - command_.bytes;
    footprint_.add(
        {field, bytes.value(), static_cast<uint16_t>(offset), static_cast<uint8_t>(alignment), use});
  }
  void reads(const Ref& field, Size bytes, uint32_t alignment = 1) {
    touches(field, bytes, alignment, Use::kReads);
  }
  void reads_codes(const Operand& operand, Size count) {
    reads(operand.codes, bytes_of(count, operand.is_wide));
  }
  void writes(const Ref& field, Size bytes, uint32_t alignment = 1) {
    touches(field, bytes, alignment, Use::kWrites);
  }
  void works_in(const Ref& field, Size bytes) { touches(field, bytes, kVectorBytes, Use::kWorks); }
  void works_fast_in(const Ref& field, Size bytes) { touches(field, bytes, kVectorBytes, Use::kWorksFast); }

  uint32_t workers_;

 private:
  const Command& command_;
  Footprint& footprint_;
};

}  // namespace staffa::dsp
