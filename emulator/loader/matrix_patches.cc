// QEMU cannot decode HMX. So each such packet becomes a jump to a stub, which queues it for the host.
#include "loader/patches.h"

#include "loader/threads.h"

namespace fastrpc_emulator {

// The stub that is copied for each packet: its two words, four stores that get its registers' numbers, code
// that fills a MatrixPacket, and the jump back. It sets no predicate, and works below the stack pointer,
// where no compiled code keeps anything. It moves the thread's packet mark past its own 19 packets, so the
// jump to it counts in place of the HMX packet.
extern "C" const uint32_t kMatrixStub[], kMatrixStubEnd[];
static_assert(offsetof(ThreadHead, next) == 0 && offsetof(ThreadHead, room) == 4 &&
              offsetof(ThreadHead, packet_mark) == 8 && sizeof(MatrixPacket) == 24);
asm(R"(
  .text
  .p2align 4
  .globl kMatrixStub, kMatrixStubEnd
kMatrixStub:
  .word 0, 0
  memw(r29 + #-16) = r0
  memw(r29 + #-12) = r0
  memw(r29 + #-8) = r0
  memw(r29 + #-4) = r0
  { memd(r29 + #-24) = r1:0; memd(r29 + #-32) = r3:2 }
  r0 = ugp
  { r1 = memw(r0 + #4); if (!cmp.eq(r1.new, #0)) jump:t 1f }
  { r1 = ##save_and_make_room; memw(r29 + #-36) = r31 }
  callr r1
  r31 = memw(r29 + #-36)
1:
  { r1 = memw(r0 + #0); r2 = add(pc, ##kMatrixStub@PCREL) }
  r3:2 = memd(r2 + #0)
  memd(r1 + #0) = r3:2
  r3:2 = memd(r29 + #-16)
  memd(r1 + #8) = r3:2
  r3:2 = memd(r29 + #-8)
  memd(r1 + #16) = r3:2
  memw(r0 + #0) += #24
  memw(r0 + #4) -= #1
  memw(r0 + #8) += #19
  { r1:0 = memd(r29 + #-24); r3:2 = memd(r29 + #-32) }
  .word 0
kMatrixStubEnd:

  // Keeps all that a function may change, but r1 to r3. Its packets, and the stub's three that call it, are
  // left out of the count. The two words read QEMU's packet counter into r2.
  .p2align 4
save_and_make_room:
  .word 0x6a14c002
  r29 = add(r29, #-136)
  { memd(r29 + #0) = r5:4; memd(r29 + #8) = r7:6 }
  { memd(r29 + #16) = r9:8; memd(r29 + #24) = r11:10 }
  { memd(r29 + #32) = r13:12; memd(r29 + #40) = r15:14 }
  { memw(r29 + #48) = r28; memw(r29 + #52) = r31 }
  r3 = p3:0
  r5:4 = c1:0
  r7:6 = c3:2
  r9:8 = c7:6
  r10 = usr
  { memd(r29 + #56) = r3:2; memd(r29 + #64) = r5:4 }
  { memd(r29 + #72) = r7:6; memd(r29 + #80) = r9:8 }
  memw(r29 + #88) = r10
  call make_room_in_matrix_queue
  { r3:2 = memd(r29 + #56); r5:4 = memd(r29 + #64) }
  { r7:6 = memd(r29 + #72); r9:8 = memd(r29 + #80) }
  { r10 = memw(r29 + #88); r1 = r2 }
  p3:0 = r3
  c1:0 = r5:4
  c3:2 = r7:6
  c7:6 = r9:8
  usr = r10
  { r5:4 = memd(r29 + #0); r7:6 = memd(r29 + #8) }
  { r9:8 = memd(r29 + #16); r11:10 = memd(r29 + #24) }
  { r13:12 = memd(r29 + #32); r15:14 = memd(r29 + #40) }
  { r28 = memw(r29 + #48); r31 = memw(r29 + #52) }
  r29 = add(r29, #136)
  r0 = ugp
  .word 0x6a14c002
  r2 = sub(r2, r1)
  r2 = add(r2, #8)
  memw(r0 + #8) += r2
  jumpr r31
)");

// The host gets the first two words, and refuses a packet that has anything else in it or ends a loop.
bool patch_matrix_packet(uint32_t* packet, uint32_t words, StubSpace& space) {
  const uint32_t stub_words = kMatrixStubEnd - kMatrixStub;
  uint32_t* stub = space.take(stub_words);
  if (stub == nullptr) return false;
  __builtin_memcpy(stub, kMatrixStub, stub_words * sizeof(uint32_t));
  for (uint32_t i = 0; i < words && i < 2; ++i) {
    stub[i] = packet[i];
    stub[2 + 2 * i] |= (packet[i] >> 16 & 31) << 8;
    stub[3 + 2 * i] |= (packet[i] >> 8 & 31) << 8;
  }
  return write_jump(stub + stub_words - 1, packet + words) && write_jump(packet, stub + 2);
}

}  // namespace fastrpc_emulator
