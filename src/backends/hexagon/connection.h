// This process's link to the skel, which all sessions share, and memory that both sides see.
#pragma once

#include <atomic>
#include <initializer_list>
#include <memory>
#include <span>

#include "backends/backend.h"
#include "backends/hexagon/fastrpc.h"
#include "base/priority.h"
#include "protocol/calls.h"

namespace staffa::hexagon {

// Safe to use from several threads; their calls take turns, by priority.
//
// A call that fails or is cut short leaves the skel in a state that nobody knows. The connection then closes,
// which ends the DSP's process, and is lost for good. Its users acquire another, and load their programs
// again.
class Connection : public std::enable_shared_from_this<Connection> {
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
  bool is_lost() const { return is_lost_; }

  // `inputs` begin with the request. Fails on the transport's errors; the skel's own are in the reply.
  dsp::Reply call(dsp::Method method, std::initializer_list<RemoteBuffer> inputs,
                  std::initializer_list<RemoteBuffer> outputs = {}, const Deadline& deadline = {});
  // The same for a ReleaseRequest. It never fails: a DSP that has crashed holds nothing.
  void give_back(dsp::Method method, uint32_t number) noexcept;
  // The same for Method::kRun, with the regions.
  dsp::Reply run(const dsp::RunRequest& request, std::span<const RemoteBuffer> inputs,
                 std::span<const RemoteBuffer> outputs, Priority priority, const Deadline& deadline,
                 Cost& cost);

 private:
  dsp::Reply invoke(dsp::Method method, const RemoteBuffer& request, std::span<const RemoteBuffer> inputs,
                    std::span<const RemoteBuffer> outputs, Priority priority, const Deadline& deadline);
  Deadline patience() const;
  void close();
  void open_skel();
  void shake_hands();

  FastRpc rpc_;
  int architecture_ = 0;
  std::string skel_;
  uint64_t handle_ = 0;
  uint32_t workers_ = 0;
  PriorityLock lock_;
  std::atomic<bool> is_lost_ = false;
  Watchdog watchdog_;
};

// Fails with a sentence for any status but kOk.
void require_ok(const dsp::Reply& reply);

// While it lives, the skel can find shared memory by its fd.
class Mapping {
 public:
  Mapping(const FastRpc& rpc, std::byte* data, uint32_t bytes);
  ~Mapping() { rpc_.unmap(FastRpc::kComputeDomain, fd_, data_, bytes_); }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  int fd() const { return fd_; }

 private:
  const FastRpc& rpc_;
  std::byte* data_;
  uint32_t bytes_;
  int fd_;
};

class SharedBuffer {
 public:
  enum class Use : uint8_t {
    kArgument,  // Passed with each call; the driver keeps the caches right.
    kMapped,    // Mapped once, and found by its fd.
  };

  // The connection outlives it.
  SharedBuffer(const Connection& connection, uint32_t bytes, Use use);

  std::byte* data() const { return data_.get(); }
  uint32_t bytes() const { return bytes_; }
  int fd() const { return mapping_ ? mapping_->fd() : -1; }
  RemoteBuffer argument() const { return {data(), bytes_}; }

 private:
  std::unique_ptr<std::byte, void (*)(void*)> data_;
  uint32_t bytes_;
  std::optional<Mapping> mapping_;
};

}  // namespace staffa::hexagon
