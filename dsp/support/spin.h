// The one loop in which the skel's threads spin. It is text for the assembler, since the emulator finds it by
// its words: there a thread sleeps instead, and the packets of spinning are left out of the counts.
#pragma once

// Defines `void name(uint32_t* arrivals, uint32_t all, int32_t turns)`. It adds one to `*arrivals`, and
// returns once that has reached `all`, or after `turns` of some 30 cycles each.
#define STAFFA_ARRIVE_AND_SPIN(name)                           \
  asm(".text\n"                                                \
      ".p2align 4\n"                                           \
      ".globl " #name                                          \
      "\n"                                                     \
      ".hidden " #name "\n" #name                              \
      ":\n"                                                    \
      "1: r3 = memw_locked(r0)\n"                              \
      "   r3 = add(r3, #1)\n"                                  \
      "   memw_locked(r0, p0) = r3\n"                          \
      "   if (!p0) jump 1b\n"                                  \
      "2: { r3 = memw(r0); r2 = add(r2, #-1) }\n"              \
      "   { r3 = sub(r3, r1); p1 = cmp.gt(r2, #0) }\n"         \
      "   { p0 = cmp.gt(r3, #-1); if (p0.new) jumpr:t r31 }\n" \
      "   if (!p1) jumpr r31\n"                                \
      "   pause(#16)\n"                                        \
      "   jump 2b\n"                                           \
      ".globl " #name                                          \
      "_end\n"                                                 \
      ".hidden " #name "_end\n" #name "_end:\n")
