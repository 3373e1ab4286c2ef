#include "kernels/run_copier.h"

#include "kernels/stream.h"

namespace staffa::dsp {
namespace {

// Shorter runs are quicker a byte at a time than through a masked store.
constexpr uint32_t kLeastVectorRun = 4;
// Fewer do not repay a mask for each place in a vector.
constexpr uint32_t kLeastRotatedRuns = 64;

// Stores `next(offset)` for each vector's worth of `count` bytes.
template <typename Next>
void write_bytes(uint8_t* to, uint32_t count, const Next& next) {
  uint32_t done = 0;
  for (; done + kVectorBytes <= count; done += kVectorBytes) store(to + done, next(done));
  if (done < count) store_prefix(to + done, next(done), count - done);
}

}  // namespace

void copy_vectors(uint8_t* __restrict to, uint32_t to_stride, const uint8_t* __restrict from,
                  uint32_t from_stride, uint32_t count) {
  with_flags(
      [&]<bool kWritesAligned, bool kReadsAligned> {
#pragma clang loop unroll(disable)
        for (; count > 0; --count, to += to_stride, from += from_stride)
          Way<kWritesAligned>::write(to, Way<kReadsAligned>::template read<false>(from));
      },
      are_aligned(to, to_stride), are_aligned(from, from_stride));
}

void copy_bytes(uint8_t* to, const uint8_t* from, uint32_t count) {
  // Fewer do not repay the choice of a loop.
  constexpr uint32_t kManyBytes = 8 * kVectorBytes;
  if (count >= kManyBytes) {
    // The stores are aligned from there on.
    const uint32_t head = -reinterpret_cast<uintptr_t>(to) % kVectorBytes;
    if (head > 0) store(to, load(from));
    const uint32_t vectors = (count - head) / kVectorBytes;
    copy_vectors(to + head, kVectorBytes, from + head, kVectorBytes, vectors);
    if (head + vectors * kVectorBytes < count)
      store(to + count - kVectorBytes, load(from + count - kVectorBytes));
    return;
  }
  write_bytes(to, count, [=](uint32_t offset) { return load(from + offset); });
}

void fill_bytes(uint8_t* to, uint16_t pair, uint32_t count) {
  write_bytes(to, count, [bytes = Q6_Vh_vsplat_R(pair)](uint32_t) { return bytes; });
}

RunCopier::RunCopier(uint32_t run, uint32_t from_stride, uint32_t to_stride)
    : run_(run),
      from_stride_(from_stride),
      to_stride_(to_stride),
      may_rotate_((run == 16 || run == 32 || run == 64) && to_stride > run &&
                  ((from_stride | to_stride) & (run - 1)) == 0) {
  const uint32_t stride = from_stride > to_stride ? from_stride : to_stride;
  const bool contiguous = from_stride == run && to_stride == run;
  if (contiguous || to_stride < run ||
      stride > (run < kLeastVectorRun ? kVectorBytes / 2 : kVectorBytes / 4)) {
    return;
  }
  runs_per_vector_ = kVectorBytes / stride;
  sources_ = Q6_Vb_vsplat_R(kUnwritten);
  auto* sources = reinterpret_cast<uint8_t*>(&sources_);
  for (uint32_t i = 0; i < runs_per_vector_; ++i) {
    for (uint32_t byte = 0; byte < run; ++byte) {
      sources[i * to_stride + byte] = static_cast<uint8_t>(i * from_stride + byte);
    }
  }
}

void RunCopier::permute(uint8_t* to, const uint8_t* from, uint32_t count) const {
  const Vector sources = sources_;
  const HVX_VectorPred written = Q6_Q_vcmp_gt_VubVub(Q6_Vb_vsplat_R(kUnwritten), sources);
  const uint32_t together = runs_per_vector_;
  const uint32_t to_stride = to_stride_;
  const auto gathered = [=, from_stride = from_stride_](uint32_t done) {
    return look_up<0>(Q6_V_vzero(), sources, as_table(load(from + done * from_stride)));
  };
  uint32_t done = 0;
  // In a dense output, the next runs cover whatever a whole vector spills.
  if (to_stride == run_) {
#pragma nounroll
    for (; done * to_stride + kVectorBytes <= count * to_stride; done += together)
      store(to + done * to_stride, gathered(done));
  }
  for (; done < count; done += together) {
    store_masked(to + done * to_stride, gathered(done),
                 Q6_Q_and_QQ(written, first_bytes(least(together, count - done) * to_stride)));
  }
}

// No run crosses the edge of a vector. Those that lie at the same place in theirs share a turn and a mask.
void RunCopier::rotate_runs(uint8_t* to, const uint8_t* from, uint32_t count) const {
  const uint32_t run_bits = __builtin_ctz(run_);
  const uint32_t places = kVectorBytes >> run_bits;
  const uint32_t from_step = from_stride_ >> run_bits;
  const uint32_t to_step = to_stride_ >> run_bits;
  for (uint32_t place = 0; place < places; ++place, to += to_stride_, from += from_stride_) {
    const uint32_t from_lane = reinterpret_cast<uintptr_t>(from) % kVectorBytes;
    const uint32_t to_lane = reinterpret_cast<uintptr_t>(to) % kVectorBytes;
    const HVX_VectorPred written =
        Q6_Q_and_QQn(first_bytes(to_lane + run_), Q6_Q_vsetq_R(static_cast<int32_t>(to_lane)));
    const Vector* __restrict source = reinterpret_cast<const Vector*>(from - from_lane);
    Vector* __restrict target = reinterpret_cast<Vector*>(to - to_lane);
#pragma nounroll
    for (uint32_t left = ((count - place + places - 1) << run_bits) / kVectorBytes; left > 0;
         --left, source += from_step, target += to_step)
      Q6_vmem_QRIV(written, target, Q6_V_vror_VR(*source, static_cast<int32_t>(from_lane - to_lane)));
  }
}

void RunCopier::copy_short_runs(uint8_t* __restrict to, const uint8_t* __restrict from,
                                uint32_t count) const {
  const uint32_t run = run_;
  const uint32_t from_stride = from_stride_;
  const uint32_t to_stride = to_stride_;
  uint32_t done = 0;
  // In a dense output, the next runs cover whatever a whole vector spills.
  for (; to_stride == run && (count - done) * run >= kVectorBytes; ++done) {
    store(to + done * run, load(from + done * from_stride));
  }
  for (; done < count; ++done) store_prefix(to + done * to_stride, load(from + done * from_stride), run);
}

void RunCopier::operator()(uint8_t* to, const uint8_t* from, uint32_t count) const {
  if (from_stride_ == run_ && to_stride_ == run_) return copy_bytes(to, from, run_ * count);
  if (may_rotate_ && count >= kLeastRotatedRuns && ((uintptr_t(to) | uintptr_t(from)) & (run_ - 1)) == 0)
    return rotate_runs(to, from, count);
  if (run_ % kVectorBytes == 0 && run_ / kVectorBytes <= count / 2 && run_ < 8 * kVectorBytes) {
    for (uint32_t at = 0; at < run_; at += kVectorBytes)
      copy_vectors(to + at, to_stride_, from + at, from_stride_, count);
    return;
  }
  if (runs_per_vector_ > 0) return permute(to, from, count);
  if (run_ >= kLeastVectorRun && run_ <= kVectorBytes) return copy_short_runs(to, from, count);
  if (run_ >= kLeastVectorRun) {
    for (uint32_t i = 0; i < count; ++i) copy_bytes(to + i * to_stride_, from + i * from_stride_, run_);
    return;
  }
  for (uint32_t byte = 0; byte < run_; ++byte) {
    for (uint32_t i = 0; i < count; ++i) to[i * to_stride_ + byte] = from[i * from_stride_ + byte];
  }
}

}  // namespace staffa::dsp
