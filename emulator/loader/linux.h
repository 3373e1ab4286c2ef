// The Linux system calls that the loader makes through QEMU. There is no C library.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "memory/news.h"
#include "wire.h"

namespace fastrpc_emulator {

constexpr int kNoAccess = 0;
constexpr int kReadWrite = 3;
constexpr int kReadWriteExecute = 7;

extern constinit uint32_t page_bytes;
inline uint32_t whole_pages(uint32_t bytes) { return (bytes + page_bytes - 1) & ~(page_bytes - 1); }

// These give null on failure.
uint8_t* map_private(uint32_t bytes, int protection);
uint8_t* map_shared(int fd, uint32_t bytes);
uint8_t* map_shared_at(uint8_t* address, int fd, uint32_t bytes);
const uint8_t* map_read_only(int fd, uint32_t bytes);

void unmap(const void* address, uint32_t bytes);
void protect(void* address, uint32_t bytes, int protection);
void close_fd(int fd);

// False at the end of the stream. `fd` gets the descriptor sent along, or -1.
bool receive(void* message, uint32_t bytes, int& fd);
void send(const Reply& reply);
// Returns when the host has done what one of the kWants numbers asks.
void ask_host(uint32_t wish);
void wait_for_close(int fd);

// A shared futex fails on a page that QEMU has write-protected because it holds code too, as a library's data
// may. So only the end of a thread, which QEMU signals itself, is waited for in that way.
enum class Futex : uint8_t { kShared = 0, kPrivate = 128 };
void futex_wait(const uint32_t* word, uint32_t expected, Futex kind);
void futex_wake(const uint32_t* word, uint32_t count);
void sleep_for(uint32_t seconds, uint32_t nanoseconds);
void forbid_core_dumps();

// Only the memory model's plug-in hears it.
void tell_model(ModelNews news, uint32_t a, uint32_t b = 0, uint32_t c = 0);

// Runs `entry(argument)` on the stack that ends at `stack_top`. `alive` is cleared and woken when it ends.
bool spawn_thread(void (*entry)(void*), void* argument, uint8_t* stack_top, uint32_t* alive);
[[noreturn]] void exit_thread();
[[noreturn]] void exit_process();

// Ends the process as a fault on a device would, with `cause` for the log.
[[noreturn]] void crash(const char* cause);

// Appends to a reply's log, cutting what does not fit.
void log_to(Reply& reply, const char* text);

inline bool same_text(const char* a, const char* b) {
  for (; *a != '\0' && *a == *b; ++a) ++b;
  return *a == *b;
}

}  // namespace fastrpc_emulator
