// What the fuzzers share. Each defines `fuzz`, which may refuse its input by throwing as the product does.
#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <string_view>

#include "staffa/staffa.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace staffa::fuzzing {

// Where sizes, indices and counts go wrong.
constexpr std::array<int64_t, 20> kOddNumbers = {
    0,   1,    -1,    2,         -2,        3,         4,         7,         13,        -13,
    255, 4097, 65536, INT32_MAX, INT32_MIN, 1LL << 31, 1LL << 32, 1LL << 62, INT64_MAX, INT64_MIN};

void fuzz(std::span<const std::byte> input);

// A finding, unless `condition` holds.
void expect(bool condition, std::string_view complaint);

// Gives whether `work` succeeded. An internal error is a finding, as is a message that is not plain text.
bool succeeds(const std::function<void()>& work);

// A file in memory, which holds these bytes until the next call.
std::filesystem::path as_file(std::span<const std::byte> bytes);

}  // namespace staffa::fuzzing
