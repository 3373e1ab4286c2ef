// This process's link to the skel, which all sessions share.
#pragma once

#include <atomic>
#include <initializer_list>
#include <memory>
#include <span>

#include "backends/backend.h"
#include "backends/hexagon/fastrpc.h"
#include "backends/hexagon/unit_trial.h"
#include "base/priority.h"
#include "protocol/calls.h"

namespace staffa::hexagon {

// Safe to use from several threads; their calls take turns, by priority.
//
// A call that fails or is cut short leaves the skel in a state that nobody knows. The connection then closes,
// which ends the DSP's process, and is lost for good. Its users acquire another, and load their programs
// again. To a forked child, its parent's connection is lost too, but it stays open.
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
  // The chip's level, or 0 where the DSP does not tell.
  int architecture() const { return architecture_; }
  // Without the matrix unit.
  const Target& target() const { return target_; }
  bool offers_matrix_unit() const { return offers_matrix_unit_; }
  // Tests the matrix unit, unless that is done. If `connection` is lost meanwhile, it becomes another one,
  // which goes without the unit only if the test itself ended the DSP's process.
  static UnitTrial try_matrix_unit(std::shared_ptr<Connection>& connection);
  uint32_t workers() const { return target_.hvx_units; }
  bool is_inherited() const { return origin_.is_inherited(); }
  bool is_lost() const { return is_lost_ || is_inherited(); }

  // `inputs` begin with the request. Fails on the transport's errors; the skel's own are in the reply.
  dsp::Reply call(dsp::Method method, std::initializer_list<RemoteBuffer> inputs,
                  std::initializer_list<RemoteBuffer> outputs = {}, const Deadline& deadline = {});
  // The same for a ReleaseRequest. It never fails: a DSP that has crashed holds nothing.
  void give_back(dsp::Method method, uint32_t number) noexcept;
  // The word that the skel finds in an argument.
  uint32_t peek(const RemoteBuffer& word) { return call(dsp::Method::kPeek, {word}).value; }
  // Fails, and loses the connection, if the DSP's process has ended since the last call.
  void require_alive() {
    const uint32_t word = 0;
    peek({&word, sizeof(word)});
  }
  // As `call`, for Method::kRun with the regions. Another thread calls `ask_to_stop` if the deadline passes.
  dsp::Reply run(const RemoteBuffer& request, std::span<const RemoteBuffer> inputs,
                 std::span<const RemoteBuffer> outputs, Priority priority, const Deadline& deadline,
                 std::function<void()> ask_to_stop, Cost& cost);

 private:
  dsp::Reply invoke(dsp::Method method, const RemoteBuffer& request, std::span<const RemoteBuffer> inputs,
                    std::span<const RemoteBuffer> outputs, Priority priority, const Deadline& deadline,
                    std::function<void()> ask_to_stop = nullptr);
  std::chrono::milliseconds patience() const;
  void close();
  void open_skel();
  void shake_hands();

  FastRpc rpc_;
  Origin origin_;
  int architecture_;
  std::string skel_;
  uint64_t handle_ = 0;
  Target target_{};
  bool offers_matrix_unit_ = false;
  std::mutex trial_mutex_;
  std::optional<UnitTrial> trial_;
  std::atomic<bool> has_failed_in_trial_ = false;
  PriorityLock lock_;
  std::atomic<bool> is_lost_ = false;
  Watchdog watchdog_;
};

inline bool lacks_matrix_unit(const dsp::Reply& reply) {
  using enum dsp::Status;
  return reply.status == kNoMatrixPower || reply.status == kMatrixUnitBusy || reply.status == kNoMatrixLock;
}

// Fails with a sentence for any status but kOk.
void require_ok(const dsp::Reply& reply);

}  // namespace staffa::hexagon
