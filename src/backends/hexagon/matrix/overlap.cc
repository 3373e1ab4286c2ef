#include "backends/hexagon/matrix/overlap.h"

#include <algorithm>

#include "protocol/footprint.h"

namespace staffa::hexagon {
namespace {

using dsp::Opcode;

struct Scheduled {
  bool is_matrix() const { return command.opcode == Opcode::kMatrixProduct; }

  dsp::Command command;
  dsp::Footprint footprint;
  uint32_t node;
};

// Commands that run between two joins.
class CommandStretch {
 public:
  // The unit's own commands run in order.
  bool collides_with(const Scheduled& later) const {
    return std::ranges::any_of(commands, [&](const Scheduled& own) {
      return !(own.is_matrix() && later.is_matrix()) &&
             std::ranges::any_of(own.footprint, [&](const dsp::Access& a) {
               return std::ranges::any_of(later.footprint,
                                          [&](const dsp::Access& b) { return dsp::collide(a, b); });
             });
    });
  }
  bool is_open() const {
    constexpr size_t kMostCommands = 512;
    return dsp::may_overlap(commands[0].command.opcode) && commands.size() < kMostCommands;
  }
  bool uses_unit() const { return std::ranges::any_of(commands, &Scheduled::is_matrix); }
  bool uses_workers() const { return !std::ranges::all_of(commands, &Scheduled::is_matrix); }

  std::vector<Scheduled> commands;
};

// A large load goes where the unit hides it. A small one goes where the workers are awake anyway, so that
// layers on the unit alone can follow each other with no join.
CommandStretch* stretch_for_load(std::vector<CommandStretch>& stretches, const Scheduled& load) {
  constexpr size_t kFurthest = 8;
  constexpr uint32_t kFewBlocks = 48;
  const bool is_small = load.command.load_weights.blocks <= kFewBlocks;
  CommandStretch* latest = nullptr;
  for (size_t back = 1; back <= std::min(kFurthest, stretches.size()); ++back) {
    CommandStretch& stretch = stretches[stretches.size() - back];
    if (stretch.collides_with(load)) break;
    if (!stretch.is_open()) continue;
    if (is_small ? stretch.uses_workers() : stretch.uses_unit()) return &stretch;
    if (latest == nullptr) latest = &stretch;
  }
  return latest;
}

void schedule(std::vector<CommandStretch>& stretches, Scheduled next) {
  CommandStretch* chosen = nullptr;
  if (next.command.opcode == Opcode::kLoadWeights) {
    chosen = stretch_for_load(stretches, next);
  } else if (!stretches.empty() && dsp::may_overlap(next.command.opcode) && stretches.back().is_open() &&
             !stretches.back().collides_with(next)) {
    chosen = &stretches.back();
  }
  next.command.overlaps = chosen != nullptr;
  (chosen != nullptr ? *chosen : stretches.emplace_back()).commands.push_back(next);
}

std::vector<Scheduled> overlapped(std::span<const Scheduled> in_order) {
  std::vector<CommandStretch> stretches;
  for (const Scheduled& next : in_order) schedule(stretches, next);
  std::vector<Scheduled> all;
  for (const CommandStretch& stretch : stretches)
    all.insert(all.end(), stretch.commands.begin(), stretch.commands.end());
  return all;
}

}  // namespace

void overlap_commands(Program& program, uint32_t workers) {
  std::vector<Scheduled> in_order;
  for (uint32_t node = 0; node < program.node_ends.size(); ++node) {
    const size_t first = in_order.size();
    for (size_t i = first; i < program.node_ends[node]; ++i)
      in_order.push_back({program.commands[i], dsp::footprint(program.commands[i], workers), node});
    std::ranges::transform(overlapped(std::span(in_order).subspan(first)), program.commands.data() + first,
                           &Scheduled::command);
  }
  for (const Scheduled& scheduled : overlapped(in_order)) {
    program.commands.push_back(scheduled.command);
    program.overlapped_nodes.push_back(scheduled.node);
  }
}

}  // namespace staffa::hexagon
