#pragma once

#include <exception>
#include <string>

namespace staffa::testing {

// The message of the exception that `work` throws.
template <typename Work>
std::string failure_of(const Work& work) {
  try {
    work();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "(it did not fail)";
}

}  // namespace staffa::testing
