// Changes a number in a FlatBuffer, and moves nothing, so that most results still pass its verifier.
#include <cstring>
#include <random>

#include "fuzz/harness.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                                                         size_t max_size, unsigned seed) {
  using staffa::fuzzing::kOddNumbers;
  std::minstd_rand random(seed);
  const bool keeps_the_size = size > sizeof(int64_t) && random() % 4 != 0;
  // Small numbers are sizes and settings. The rest is mostly text and weights.
  for (int attempt = 0; keeps_the_size && attempt < 100; ++attempt) {
    // In a ZIP archive, nothing is aligned.
    const size_t place = random() % (size - sizeof(int64_t)) & (data[0] == 'P' ? ~size_t{0} : ~size_t{3});
    int32_t word = 0;
    std::memcpy(&word, data + place, sizeof(word));
    if (word < -8 || word > 255) continue;
    const int64_t number = random() % 2 == 0 ? kOddNumbers[random() % kOddNumbers.size()]
                                             : word + static_cast<int>(random() % 5) - 2;
    std::memcpy(data + place, &number, random() % 2 == 0 ? sizeof(number) : sizeof(word));
    return size;
  }
  return LLVMFuzzerMutate(data, size, max_size);
}
