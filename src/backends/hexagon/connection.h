// This process's link to the skel, which all sessions share, and memory that both sides see.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>

#include "backends/backend.h"
#include "backends/hexagon/fastrpc.h"
#include "base/priority.h"
#include "protocol/calls.h"

namespace staffa::hexagon {

// Safe to use from several threads; their calls take turns, by priority.
class Connection {
 public:
  // Opens the DSP unless it is open. It closes when its last holder lets go.
  static std::shared_ptr<Connection> acquire();

  Connection();
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  const FastRpc& rpc() const { return rpc_; }
  const std::string& skel() const { return skel_; }
  int architecture() const { return architecture_; }
  uint32_t workers() const { return workers_; }

  // `inputs` begin with the request. Fails on the transport's errors; the skel's own are in the reply.
  dsp::Reply call(dsp::Method method, std::initializer_list<RemoteBuffer> inputs,
                  std::initializer_list<RemoteBuffer> outputs = {});
  // The same for Method::kRun, with the regions.
  dsp::Reply run(const dsp::RunRequest& request, std::span<const RemoteBuffer> inputs,
                 std::span<const RemoteBuffer> outputs, Priority priority, Cost& cost);

 private:
  dsp::Reply invoke(dsp::Method method, const RemoteBuffer& request, std::span<const RemoteBuffer> inputs,
                    std::span<const RemoteBuffer> outputs, Priority priority);
  int query_architecture() const;
  void open_skel();
  void shake_hands();

  FastRpc rpc_;
  int architecture_ = 0;
  std::string skel_;
  uint64_t handle_ = 0;
  uint32_t workers_ = 0;
  PriorityLock lock_;
};

// Fails with a sentence for any status but kOk.
void require_ok(const dsp::Reply& reply);

class SharedBuffer {
 public:
  enum class Use : uint8_t {
    kArgument,  // Passed with each call; the driver keeps the caches right.
    kMapped,    // Mapped once, and found by its fd.
  };

  // The connection outlives it.
  SharedBuffer(const Connection& connection, uint32_t bytes, Use use);
  ~SharedBuffer();
  SharedBuffer(const SharedBuffer&) = delete;
  SharedBuffer& operator=(const SharedBuffer&) = delete;

  std::byte* data() const { return data_; }
  uint32_t bytes() const { return bytes_; }
  int fd() const { return fd_; }
  RemoteBuffer argument() const { return {data_, bytes_}; }

 private:
  const FastRpc& rpc_;
  std::byte* data_;
  uint32_t bytes_;
  int fd_ = -1;
};

}  // namespace staffa::hexagon
