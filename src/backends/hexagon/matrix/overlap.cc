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

  // The blocks of weights that DDR could still bring while the unit works.
  int64_t spare_blocks() const {
    constexpr int64_t kBytesInCycle = 14;
    constexpr int64_t kMultiplyCycles = 10;  // With the packets round it.
    constexpr int64_t kStoreCycles = 24;
    int64_t bytes = 0;
    for (const Scheduled& own : commands) {
      if (own.is_matrix()) {
        const dsp::MatrixProduct& product = own.command.matrix_product;
        const int64_t stores =
            int64_t{product.pass_count} * product.planes_per_pass() * dsp::stores_per_tile(product.store);
        bytes +=
            kBytesInCycle * product.tiles * (kMultiplyCycles * product.weight_blocks + kStoreCycles * stores);
      }
      for (const dsp::Access& access : own.footprint) {
        bytes -= own.command.opcode == Opcode::kLoadWeights && dsp::is_constant(access.start.region)
                     ? access.bytes
                     : 0;
      }
    }
    return bytes / dsp::kWeightBlockBytes;
  }

  std::vector<Scheduled> commands;
};

// A large load goes where the unit hides it. A small one goes where the workers are awake anyway, so that
// layers on the unit alone can follow each other with no join.
CommandStretch* stretch_for_load(std::vector<CommandStretch>& stretches, const Scheduled& load) {
  constexpr size_t kFurthest = 8;
  constexpr uint32_t kFewBlocks = 48;
  const bool is_small =
      load.command.opcode == Opcode::kLoadWeights && load.command.load_weights.blocks <= kFewBlocks;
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

// Late layers have more weights than the unit's work before them can hide. So a load gives its last blocks to
// each earlier stretch in which DDR is idle, as far back as their place in VTCM is free.
void load_early(std::vector<CommandStretch>& stretches, Scheduled& load, uint32_t workers) {
  constexpr size_t kFurthest = 64;
  constexpr int64_t kLeastBlocks = 24;
  dsp::LoadWeights& rest = load.command.load_weights;
  if (rest.is_diagonal != 0) return;
  for (size_t back = 1; back <= std::min(kFurthest, stretches.size()) && rest.blocks > kLeastBlocks; ++back) {
    CommandStretch& stretch = stretches[stretches.size() - back];
    if (stretch.collides_with(load)) break;
    const int64_t blocks = std::min<int64_t>(stretch.spare_blocks(), rest.blocks - 1);
    if (!stretch.is_open() || blocks < kLeastBlocks) continue;
    rest.blocks -= narrow(blocks);
    dsp::Command piece = rest;
    piece.overlaps = 1;
    piece.load_weights.blocks = narrow(blocks);
    piece.load_weights.weights = rest.weights + rest.blocks * dsp::kWeightBlockBytes;
    piece.load_weights.output = rest.output + rest.blocks * dsp::kWeightBlockBytes;
    piece.load_weights.table_sets = 0;
    stretch.commands.push_back({piece, dsp::footprint(piece, workers), load.node});
  }
  load.footprint = dsp::footprint(load.command, workers);
}

void schedule(std::vector<CommandStretch>& stretches, Scheduled next) {
  CommandStretch* chosen = nullptr;
  if (next.command.opcode == Opcode::kLoadWeights || next.command.opcode == Opcode::kUnpackWeights) {
    chosen = stretch_for_load(stretches, next);
  } else if (!stretches.empty() && dsp::may_overlap(next.command.opcode) && stretches.back().is_open() &&
             !stretches.back().collides_with(next)) {
    chosen = &stretches.back();
  }
  next.command.overlaps = chosen != nullptr;
  (chosen != nullptr ? *chosen : stretches.emplace_back()).commands.push_back(next);
}

// With a number of `workers`, loads may be cut into more commands.
std::vector<Scheduled> overlapped(std::span<const Scheduled> in_order,
                                  std::optional<uint32_t> workers = std::nullopt) {
  std::vector<CommandStretch> stretches;
  for (Scheduled next : in_order) {
    if (workers && next.command.opcode == Opcode::kLoadWeights) load_early(stretches, next, *workers);
    schedule(stretches, next);
  }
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
  for (const Scheduled& scheduled : overlapped(in_order, workers)) {
    program.commands.push_back(scheduled.command);
    program.overlapped_nodes.push_back(scheduled.node);
  }
}

}  // namespace staffa::hexagon
