#include "backends/cpu/epilogue.h"

#include "backends/cpu/folds.h"
#include "base/arithmetic.h"
#include "base/strided.h"

namespace staffa::cpu {
namespace {

// Each of the two buffers through which a region goes while the size of its elements changes.
int64_t buffer_bytes(int64_t elements) { return round_up(elements * 4, AlignedBuffer::kAlignment); }

// How many pixels in a run share each row of an operand that broadcasts; nothing unless its rows follow each
// other.
std::optional<int64_t> pixels_sharing(const Shape& operand, const Shape& shape) {
  const Shape strides = broadcast_strides(operand, shape);
  int64_t shared = 1;
  bool varies = false;
  for (int64_t axis = std::ssize(shape) - 2; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (strides[axis] == 0 && varies) return std::nullopt;
    varies = strides[axis] != 0;
    if (!varies) shared *= shape[axis];
  }
  return shared;
}

}  // namespace

BlockOperand Epilogue::Step::other(const Operands& operands, const Region& region) const {
  const int64_t pitch = other_channels * other_bytes;
  const int64_t row = shared == 1 ? region.first_pixel : region.first_pixel / shared;
  const std::byte* first = operands.of(*node).in<std::byte>(1 - own) + row * pitch;
  return {{first + (other_channels > 1 ? region.first_channel * other_bytes : 0), shared == 1 ? pitch : 0},
          other_bytes,
          other_channels == 1};
}

Epilogue::Epilogue(const Value& source, const Microkernels& kernels)
    : kernels_(&kernels),
      shape_(source.shape),
      channels_(shape_.empty() ? 1 : shape_.back()),
      fold_(fold_pixels(channels_)),
      source_bytes_(size_of(source.type)) {}

bool Epilogue::extend(const Graph& graph, const Node& node, size_t own) {
  if (node.outputs.size() != 1 || graph.output(node).shape != shape_) return false;
  const std::optional<ElementKernel> kernel = ElementKernel::of(graph, node, *kernels_);
  if (!kernel) return false;
  Step step{&node, *kernel, size_of(graph.output(node).type), own};
  if (kernel->is_binary) {
    const Value& other = graph.input(node, 1 - own);
    const std::optional<int64_t> shared = pixels_sharing(other.shape, shape_);
    // Each run of pixels costs a call.
    constexpr int64_t kLeastRun = 256;
    if (!shared || (*shared > 1 && *shared * channels_ < std::min(kLeastRun, element_count(shape_))))
      return false;
    step.other_bytes = size_of(other.type);
    step.shared = *shared;
    step.other_channels = other.shape.empty() ? 1 : other.shape.back();
  }
  steps_.push_back(step);
  return true;
}

std::optional<Epilogue::Step> Epilogue::take_sum() {
  if (steps_.empty() || steps_[0].node->op != Op::kAdd || steps_[0].shared > 1 ||
      steps_[0].other_channels == 1)
    return std::nullopt;
  Step sum = steps_[0];
  steps_.erase(steps_.begin());
  return sum;
}

int64_t Epilogue::scratch_bytes(int64_t most_elements) const {
  return steps_.empty() ? 0 : 2 * buffer_bytes(most_elements);
}

// In a target with gaps, a pixel's channels must fill vectors well. Otherwise they are copied there at the
// end.
bool Epilogue::suits_steps(const Region& region, RowsOut target) const {
  const int64_t lanes = kernels_->lanes * (output_bytes() < 4 ? 2 : 1);
  return steps_.empty() || target.pitch == region.channels * output_bytes() || region.channels % lanes == 0 ||
         region.channels > 4 * lanes;
}

// Of what goes into a step.
RowsOut Epilogue::place(size_t step, const Region& region, RowsOut target, std::byte* scratch) const {
  const auto bytes_before = [&](size_t index) {
    return index == 0 ? source_bytes_ : steps_[index - 1].output_bytes;
  };
  const int64_t bytes = bytes_before(step);
  int64_t changes = 0;
  for (size_t later = step; later < steps_.size(); ++later) {
    changes += bytes_before(later) != steps_[later].output_bytes ? 1 : 0;
  }
  if (changes == 0 && suits_steps(region, target)) return target;
  return {scratch + changes % 2 * buffer_bytes(region.pixels * region.channels), region.channels * bytes};
}

void Epilogue::run(const Region& region, RowsIn source, RowsOut target, const Task& task) const {
  BlockOperand own{source, source_bytes_};
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = steps_[index];
    const RowsOut output = place(index + 1, region, target, task.scratch);
    for (int64_t done = 0; done < region.pixels;) {
      Region part = {region.first_pixel + done, region.pixels - done, region.first_channel, region.channels};
      if (step.shared > 1) part.pixels = std::min(part.pixels, step.shared - part.first_pixel % step.shared);
      run_step(step, part, {own.rows.from_row(done), own.element_bytes}, output.from_row(done), task);
      done += part.pixels;
    }
    own = {output.to_read(), step.output_bytes};
  }
  if (own.rows.data != target.data)
    kernels_->copy_rows(own.rows, target, region.pixels, region.channels * own.element_bytes);
}

void Epilogue::run_step(const Step& step, const Region& region, BlockOperand own, RowsOut output,
                        const Task& task) const {
  BlockOperand other = step.kernel.is_binary ? step.other(task.operands, region) : BlockOperand();
  const bool is_per_channel = step.node->op == Op::kScaleChannels || (step.shared > 1 && !other.repeats);
  const auto has_gaps = [&](const BlockOperand& operand) {
    return operand.rows.pitch != 0 && operand.rows.pitch != region.channels * operand.element_bytes;
  };
  const bool is_dense =
      !has_gaps(own) && !has_gaps(other) && !has_gaps({output.to_read(), step.output_bytes});
  // With one channel, an operand of the same shape is a row like any other.
  if (is_dense && step.shared == 1 && channels_ == 1) other.repeats = false;
  int64_t fold = is_dense && !is_per_channel ? region.pixels : 1;
  alignas(64) std::array<std::byte, kMostFoldElements * 4> repeated;
  if (is_dense && is_per_channel && region.channels == channels_ && fold_ > 1 && region.pixels >= 2 * fold_) {
    fold = fold_;
    if (step.kernel.is_binary) {
      const int64_t bytes = channels_ * other.element_bytes;
      kernels_->copy_rows(other.rows, {repeated.data(), bytes}, fold, bytes);
      other.rows.data = repeated.data();
    }
  }
  const auto run_rows = [&](int64_t first, int64_t rows, int64_t pixels) {
    const auto folded = [&](auto given) {
      return decltype(given){given.from_row(first).data, given.pitch * pixels};
    };
    Block block{{folded(own.rows), own.element_bytes},
                {folded(other.rows), other.element_bytes, other.repeats},
                folded(output),
                step.output_bytes,
                rows,
                pixels * region.channels,
                region.first_channel};
    if (step.own == 1) std::swap(block.a, block.b);
    step.kernel(block);
  };
  fold == region.pixels ? run_rows(0, 1, fold) : for_each_fold(region.pixels, fold, run_rows);
}

}  // namespace staffa::cpu
