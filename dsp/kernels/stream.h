// The loop of the kernels that work on each code alone, in the shape that the compiler can software-pipeline:
// one block, with pointers that do not alias, and every choice made before it starts.
#pragma once

#include "kernels/hvx.h"

namespace staffa::dsp {

// 128 wide codes, in order. A Vector holds as many 8-bit ones.
struct Halves {
  static Halves of(VectorPair pair) { return {Q6_V_lo_W(pair), Q6_V_hi_W(pair)}; }

  [[gnu::always_inline]] Halves map(const auto& function) const {
    return {function(first), function(second)};
  }
  Halves zip(const Halves& other, const auto& function) const {
    return {function(first, other.first), function(second, other.second)};
  }

  Vector first;
  Vector second;
};

inline Halves as_halves(Vector bytes) { return Halves::of(Q6_Wuh_vunpack_Vub(bytes)); }
inline Halves as_halves(const Halves& codes) { return codes; }

// Calls `function<flags...>()`, so that each choice of flags has code of its own.
template <bool... kFlags>
[[gnu::always_inline]] inline void with_flags(const auto& function) {
  function.template operator()<kFlags...>();
}
template <bool... kFlags>
[[gnu::always_inline]] inline void with_flags(const auto& function, bool next, auto... rest) {
  next ? with_flags<kFlags..., true>(function, rest...) : with_flags<kFlags..., false>(function, rest...);
}

// It is one test, since each branch would cost a packet.
inline bool is_plain_way(const OutputCodes& codes, bool is_wide, auto... addresses) {
  const auto limits = static_cast<uint32_t>(codes.low | (codes.high ^ (is_wide ? UINT16_MAX : UINT8_MAX)));
  return (limits | (uintptr_t(addresses) | ...) % kVectorBytes) == 0;
}

// How a kernel reads, limits and writes codes. The plain way, which is the common one, is for aligned tensors
// and an output that may have any code.
template <bool kPlain>
struct Way {
  // If the compiler sees that two unaligned accesses are neighbours, it makes three aligned ones of them, and
  // then cannot pipeline the loop.
  static uint32_t next_vector() {
    uint32_t bytes = kVectorBytes;
    if (!kPlain) asm("" : "+r"(bytes));
    return bytes;
  }

  template <bool kWide>
  static auto read(const uint8_t* from) {
    if constexpr (kWide) {
      return Halves{read<false>(from), read<false>(from + next_vector())};
    } else {
      return kPlain ? *reinterpret_cast<const Vector*>(from) : load(from);
    }
  }

  static void write(uint8_t* to, Vector bytes) {
    kPlain ? void(*reinterpret_cast<Vector*>(to) = bytes) : store(to, bytes);
  }
  static void write(uint8_t* to, const Halves& codes) {
    write(to, codes.first);
    write(to + next_vector(), codes.second);
  }

  static Vector limit(Vector bytes, const OutputCodes& codes) {
    if (kPlain) return bytes;
    return Q6_Vub_vmin_VubVub(Q6_Vub_vmax_VubVub(bytes, Q6_Vb_vsplat_R(codes.low)),
                              Q6_Vb_vsplat_R(codes.high));
  }
  static Halves limit(const Halves& halves, const OutputCodes& codes) {
    if (kPlain) return halves;
    return halves.map([&](Vector own) {
      return Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(own, Q6_Vh_vsplat_R(codes.low)),
                                Q6_Vh_vsplat_R(codes.high));
    });
  }
};

inline void store_codes(uint8_t* to, Vector bytes, uint32_t count) { store_prefix(to, bytes, count); }
inline void store_codes(uint8_t* to, const Halves& codes, uint32_t count) {
  store_first(to, codes.first, 2 * count);
  if (count > kHalfLanes) store_prefix(to + kVectorBytes, codes.second, 2 * count - kVectorBytes);
}

// One worker's part of a tensor, which starts at a multiple of 128 codes.
struct Part {
  [[gnu::always_inline]] Part(const Worker& own, uint32_t codes) : worker(own) {
    const Share vectors = worker.share(vectors_for(codes));
    begin = least(vectors.begin * kVectorBytes, codes);
    count = least(vectors.end * kVectorBytes, codes) - begin;
  }

  uint8_t* of(Ref tensor, uint32_t is_wide = 0) const {
    return worker.at(tensor) + begin * code_bytes(is_wide);
  }
  uint8_t* of(const Operand& operand) const { return of(operand.codes, operand.is_wide); }

  const Worker& worker;
  uint32_t begin;
  uint32_t count;
};

// Writes `function(a, b)`, within the limits, for each 128 codes in turn. The loop is only pipelined if all
// that it reads and writes comes from `__restrict` parameters of a function that is not inlined.
template <bool kPlain, bool kWideA, bool kWideB>
[[gnu::always_inline]] inline void transform(uint8_t* output, const uint8_t* a, const uint8_t* b,
                                             uint32_t count, const OutputCodes codes, auto function) {
  using Own = Way<kPlain>;
  const auto next = [&] {
    return Own::limit(function(Own::template read<kWideA>(a), Own::template read<kWideB>(b)), codes);
  };
#pragma clang loop unroll(disable)
  for (uint32_t left = count / kVectorBytes; left > 0; --left) {
    Own::write(output, next());
    output += sizeof(next());
    a += code_bytes(kWideA) * kVectorBytes;
    b += code_bytes(kWideB) * kVectorBytes;
  }
  if (count % kVectorBytes != 0) store_codes(output, next(), count % kVectorBytes);
}

// The same for `function(a)`.
template <bool kPlain, bool kWide>
[[gnu::always_inline]] inline void transform_one(uint8_t* output, const uint8_t* input, uint32_t count,
                                                 const OutputCodes& codes, auto function) {
  transform<kPlain, kWide, false>(output, input, input, count, codes,
                                  [&](const auto& a, Vector) { return function(a); });
}

}  // namespace staffa::dsp
