// The model of the DSP's caches, DDR and joins that docs/dsp-memory.md defines. It replays what each thread
// did in a stretch, in the order of the threads' own clocks, so the host's scheduling has no bearing on it.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "memory/cache.h"
#include "memory/news.h"
#include "wire.h"

namespace fastrpc_emulator {

struct MemoryEvent {
  enum class Kind : uint8_t {
    kScalarLoad,
    kScalarStore,
    kVectorLoad,
    kVectorStore,
    kFetchToL1,  // dcfetch
    kFetchToL2,  // l2fetch, of the thread's next box.
  };

  uint32_t address;
  uint16_t packets;  // Since the thread's event before it.
  Kind kind : 7;
  bool is_unaligned : 1;  // The instruction has the form for any address.
  uint8_t bytes;
};

// What an l2fetch asks for: `height` rows of `width` bytes, which start `stride` apart.
struct FetchBox {
  uint32_t stride;
  uint32_t width;
  uint32_t height;
};

// One thread's part in a stretch.
struct ThreadTrace {
  uint64_t packets = 0;
  std::vector<MemoryEvent> events;
  std::vector<FetchBox> boxes;
};

struct StretchTrace {
  std::map<uint32_t, ThreadTrace> threads;  // By a number that each keeps.
  uint64_t unit_cycles = 0;
  Join join = Join::kNone;  // The one that ends it.
};

class MemoryModel {
 public:
  MemoryModel(uint32_t vtcm_start, uint32_t vtcm_bytes) : vtcm_start_(vtcm_start), vtcm_bytes_(vtcm_bytes) {}

  // Adds the stretch's bytes and stalls to `counts`.
  void replay(const StretchTrace& stretch, MemoryCounts& counts);

 private:
  static constexpr uint32_t kL1LineBytes = 64;
  static constexpr uint32_t kL2LineBytes = 128;

  struct Request {
    bool covers(uint32_t line) const;

    uint32_t start = 0;
    FetchBox box{};
    uint32_t row = 0;  // These two are where the fetching has got to.
    uint32_t offset = 0;
  };
  struct Thread {
    const ThreadTrace* trace = nullptr;
    size_t next_event = 0;
    size_t next_box = 0;
    uint64_t packets = 0;
    uint64_t cycle = 0;
    Stalls stalls{};
    std::array<Request, 2> requests;  // The latest, and the one before it.
  };
  // When a line that dcfetch asked for arrives.
  struct Arrival {
    const Thread* asker;
    uint64_t packets;
    uint64_t cycle;
  };

  void replay_event(Thread& thread);
  void load_scalar(Thread& thread, uint32_t address);
  void load_through_l2(Thread& thread, uint32_t line);
  void store(const MemoryEvent& event);
  void bring_to_l2(uint32_t line, bool is_dirty, bool is_read);
  void fetch_while_ddr_is_idle(uint64_t until);
  bool fetch_next_line(Request& request);
  static void stall(Thread& thread, Stall cause, uint64_t cycles);

  uint32_t vtcm_start_;
  uint32_t vtcm_bytes_;
  Cache<Arrival> l1_{16 * 1024 / kL1LineBytes};
  Cache<bool> l2_{1024 * 1024 / kL2LineBytes};  // Whether each is dirty.
  std::map<uint32_t, Thread> threads_;
  std::vector<Request*> unfinished_;
  uint64_t stretch_start_ = 0;
  uint64_t ddr_bytes_ = 0;  // In this stretch.
  uint64_t ddr_clock_ = 0;  // When DDR is next idle, in the time that it takes for a byte.
};

}  // namespace fastrpc_emulator
