// The string functions that user-defined operators call. Their libraries link this file, and the emulator's
// loader exports it to those that do not.
#include <stdint.h>

#include "include/string.h"

extern "C" {

void* memmove(void* to, const void* from, size_t count) {
  auto* target = static_cast<uint8_t*>(to);
  const auto* source = static_cast<const uint8_t*>(from);
  for (size_t i = 0; i < count; ++i) {
    const size_t at = target < source ? i : count - 1 - i;
    target[at] = source[at];
  }
  return to;
}

int memcmp(const void* a, const void* b, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const int difference = static_cast<const uint8_t*>(a)[i] - static_cast<const uint8_t*>(b)[i];
    if (difference != 0) return difference;
  }
  return 0;
}

size_t strlen(const char* text) {
  size_t length = 0;
  while (text[length] != '\0') ++length;
  return length;
}

int strncmp(const char* a, const char* b, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (a[i] != b[i] || a[i] == '\0') return static_cast<uint8_t>(a[i]) - static_cast<uint8_t>(b[i]);
  }
  return 0;
}

int strcmp(const char* a, const char* b) { return strncmp(a, b, SIZE_MAX); }

char* strncpy(char* to, const char* from, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i] = *from != '\0' ? *from++ : '\0';
  return to;
}

char* strcpy(char* to, const char* from) { return strncpy(to, from, strlen(from) + 1); }

size_t strlcpy(char* to, const char* from, size_t capacity) {
  const size_t length = strlen(from);
  if (capacity == 0) return length;
  const size_t copied = length < capacity ? length : capacity - 1;
  strncpy(to, from, copied)[copied] = '\0';
  return length;
}
}
