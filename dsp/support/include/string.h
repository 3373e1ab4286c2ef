/* The part of the C library that a Hexagon library built with stock clang has: see ../strings.cc. */
#ifndef STAFFA_HEXAGON_STRING_H
#define STAFFA_HEXAGON_STRING_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

void* memcpy(void* to, const void* from, size_t count);
void* memmove(void* to, const void* from, size_t count);
void* memset(void* to, int value, size_t count);
int memcmp(const void* a, const void* b, size_t count);
size_t strlen(const char* text);
int strcmp(const char* a, const char* b);
int strncmp(const char* a, const char* b, size_t count);
char* strcpy(char* to, const char* from);
char* strncpy(char* to, const char* from, size_t count);
size_t strlcpy(char* to, const char* from, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
