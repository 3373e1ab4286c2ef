#include "kernels/run_copier.h"

namespace staffa::dsp {
namespace {

// Shorter runs are quicker a byte at a time than through a masked store.
constexpr uint32_t kLeastVectorRun = 4;

// Stores `next(offset)` for each vector's worth of `count` bytes.
template <typename Next>
void write_bytes(uint8_t* to, uint32_t count, const Next& next) {
  uint32_t done = 0;
  for (; done + kVectorBytes <= count; done += kVectorBytes) store(to + done, next(done));
  if (done < count) store_prefix(to + done, next(done), count - done);
}

}  // namespace

void copy_bytes(uint8_t* to, const uint8_t* from, uint32_t count) {
  write_bytes(to, count, [=](uint32_t offset) { return load(from + offset); });
}

void fill_bytes(uint8_t* to, uint16_t pair, uint32_t count) {
  write_bytes(to, count, [bytes = Q6_Vh_vsplat_R(pair)](uint32_t) { return bytes; });
}

RunCopier::RunCopier(uint32_t run, uint32_t from_stride, uint32_t to_stride)
    : run_(run), from_stride_(from_stride), to_stride_(to_stride) {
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
  for (uint32_t done = 0; done < count; done += runs_per_vector_) {
    const Vector bytes = look_up<0>(Q6_V_vzero(), sources, as_table(load(from + done * from_stride_)));
    const uint32_t runs = least(runs_per_vector_, count - done);
    store_masked(to + done * to_stride_, bytes, Q6_Q_and_QQ(written, first_bytes(runs * to_stride_)));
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
  if (runs_per_vector_ > 0) return permute(to, from, count);
  if (from_stride_ == run_ && to_stride_ == run_) return copy_bytes(to, from, run_ * count);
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
