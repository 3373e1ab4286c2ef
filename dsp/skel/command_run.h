// Runs consecutive commands, none of which is a UserCall. The workers are woken once, and each goes through
// the commands by itself. The calling thread does so too if it drives the matrix unit, and else it sleeps.
#pragma once

#include "protocol/calls.h"
#include "skel/first_fetch.h"
#include "skel/worker_pool.h"

namespace staffa::dsp {

// The word by which the host asks a run to end early.
struct StopWord {
  bool is_set() const { return token != 0 && read() == token; }
  uint32_t read() const;

  uint8_t* place;
  uint32_t token;
};

struct LoadedCommand {
  FirstFetch fetch;
  Command command;
};

struct CommandRun {
  // A failure's `value` is the index of a command.
  Reply operator()(WorkerPool& pool) const;

  const LoadedCommand* commands;
  uint32_t first;
  uint32_t end;
  uint8_t* const* regions;
  StopWord stop;
  bool uses_unit;
};

}  // namespace staffa::dsp
