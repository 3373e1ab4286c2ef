#include "host/tile_product.h"

#include <cstring>

// The model checks every address before these loops run, so a sanitizer would only slow them. Clang cannot
// both clone a function and exempt it.
#define UNCHECKED __attribute__((no_sanitize("address", "undefined", "thread")))
#if !defined(__x86_64__) || defined(__SANITIZE_THREAD__)
#define HOT_LOOPS UNCHECKED
#elif defined(__clang__)
#define HOT_LOOPS __attribute__((target_clones("avx2", "default")))
#else
#define HOT_LOOPS UNCHECKED __attribute__((target_clones("arch=x86-64-v3", "default")))
#endif

namespace fastrpc_emulator {
namespace {

constexpr size_t kLanes = 8;
constexpr size_t kVectors = kChannels / kLanes;
using Floats [[gnu::vector_size(4 * kLanes)]] = float;
using Signed [[gnu::vector_size(4 * kLanes)]] = int32_t;
using Words [[gnu::vector_size(4 * kLanes)]] = uint32_t;

HOT_LOOPS void unpack_planes(const uint8_t* tile, float* planes) {
  for (size_t word = 0; word < kTileBytes / 4; word += kLanes) {
    Signed words;
    std::memcpy(&words, tile + 4 * word, sizeof(words));
#pragma GCC unroll 4
    for (size_t byte = 0; byte < 4; ++byte) {
      const Floats values = __builtin_convertvector(words >> 8 * byte & 0xFF, Floats);
      std::memcpy(planes + byte * (kTileBytes / 4) + word, &values, sizeof(values));
    }
  }
}

HOT_LOOPS void add_products(const TileProduct& product, const float* const* activations,
                            uint32_t* const* targets) {
  Floats weights[kChannels][kVectors];
  for (size_t i = 0; i < product.groups * kVectors; ++i) {
    Words words;
    std::memcpy(&words, product.weights + i * sizeof(words), sizeof(words));
#pragma GCC unroll 4
    for (size_t byte = 0; byte < 4; ++byte) {
      weights[i / kVectors * 4 + byte][i % kVectors] =
          __builtin_convertvector(__builtin_convertvector(words << (24 - 8 * byte), Signed) >> 24, Floats);
    }
  }
  // Two positions at a time share each load of weights.
  for (size_t position = 0; position < kPositions; position += 2) {
    Floats sums[2 * kVectors] = {};
    for (size_t group = 0; group < product.groups; ++group) {
#pragma GCC unroll 4
      for (size_t k = 0; k < 4; ++k) {
        const size_t index = group * product.group_step + k * product.channel_step;
#pragma GCC unroll 8
        for (size_t i = 0; i < 2 * kVectors; ++i)
          sums[i] += activations[position + i / kVectors][index] * weights[4 * group + k][i % kVectors];
      }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < 2 * kVectors; ++i) {
      uint32_t* target = targets[position + i / kVectors] + i % kVectors * kLanes;
      Words words;
      std::memcpy(&words, target, sizeof(words));
      words += __builtin_convertvector(__builtin_convertvector(sums[i], Signed), Words);
      std::memcpy(target, &words, sizeof(words));
    }
  }
}

}  // namespace

void UnpackedTile::unpack(const uint8_t* tile) { unpack_planes(tile, values_.data()); }

void accumulate(const TileProduct& product) {
  add_products(product, product.activations.data(), product.sums.data());
}

}  // namespace fastrpc_emulator
