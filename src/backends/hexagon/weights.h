// Packed weights in memory that the DSP maps. They lie in the model's store, so programs share them.
#pragma once

#include "backends/hexagon/shared_buffer.h"

namespace staffa::hexagon {

// What one program was the first to pack. It is mapped only while a program reads it, so it does not keep the
// DSP open.
class WeightBuffer {
 public:
  WeightBuffer(const FastRpc& rpc, std::span<const std::byte> packed);

  uint32_t bytes() const { return memory_.bytes(); }

  // Keeps it mapped for one program. The buffer and the connection outlive it.
  class Reader {
   public:
    Reader(WeightBuffer& buffer, Connection& connection);
    ~Reader();
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;

    dsp::MappedBuffer for_skel() const { return mapped_; }

   private:
    WeightBuffer& buffer_;
    Connection& connection_;
    dsp::MappedBuffer mapped_{};
  };

 private:
  SharedBuffer memory_;
  std::mutex mutex_;
  const Connection* mapped_on_ = nullptr;
  int readers_ = 0;  // On that connection.
  std::optional<Mapping> mapping_;
};

// The weights of one program. Each buffer that holds any of them is one of its regions.
class ProgramWeights {
 public:
  explicit ProgramWeights(WeightStore& store) : store_(store) {}

  WeightStore& store() const { return store_; }
  // Has `pack` fill zeroed bytes, unless the store has them.
  dsp::Ref place(const WeightStore::Key& key, int64_t bytes,
                 const std::function<void(std::span<std::byte>)>& pack);
  // Copies what was packed into shared memory, and puts it in the store.
  void upload(const FastRpc& rpc);

  int64_t bytes() const;
  // By region. The first is null if the store had everything.
  const std::vector<std::shared_ptr<WeightBuffer>>& buffers() const { return buffers_; }

 private:
  struct Stored {
    std::shared_ptr<WeightBuffer> buffer;
    uint32_t offset;
  };
  struct Placed {
    dsp::Ref start;
    int64_t bytes;
    std::shared_ptr<const Stored> stored;
  };

  WeightStore& store_;
  std::map<WeightStore::Key, Placed> placed_;
  std::vector<std::byte> packed_;
  std::vector<std::shared_ptr<WeightBuffer>> buffers_{nullptr};
};

}  // namespace staffa::hexagon
