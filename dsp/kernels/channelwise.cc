// Windows that keep channels apart: depthwise convolution and the pools.
#include "kernels/requantize.h"
#include "kernels/run_copier.h"

namespace staffa::dsp {
namespace {

// Calls `reduce(window, position, chunk)` for each window and each 128 of its channels, and stores the codes.
template <typename Reduce>
void reduce_windows(const Windows& windows, Ref output_ref, const Worker& worker, const Reduce& reduce) {
  const uint32_t channels = windows.channels;
  for_each_window_row(worker, windows, [&](uint32_t row, uint32_t y, uint32_t offset) {
    const uint8_t* window = worker.at(windows.input) + offset;
    uint8_t* output = worker.at(output_ref) + row * windows.columns.out * channels;
    for (uint32_t x = 0; x < windows.columns.out;
         ++x, window += windows.columns.stride * channels, output += channels) {
      for (uint32_t c = 0; c < channels; c += kVectorBytes) {
        store_first(output + c, reduce(window + c, y * windows.columns.out + x, c / kVectorBytes),
                    channels - c);
      }
    }
  });
}

template <typename Visit>
void for_each_tap(const Windows& windows, const uint8_t* window, const Visit& visit) {
  for (uint32_t ky = 0; ky < windows.rows.kernel;
       ++ky, window += windows.rows.dilation * windows.row_bytes()) {
    for (uint32_t kx = 0; kx < windows.columns.kernel; ++kx) {
      visit(load(window + kx * windows.columns.dilation * windows.channels));
    }
  }
}

// The largest of each byte over `count` rows that lie `stride` apart.
void max_of_rows(Vector* __restrict largest, uint32_t vectors, const uint8_t* row, uint32_t count,
                 uint32_t stride) {
  for (uint32_t v = 0; v < vectors; ++v) largest[v] = load(row + v * kVectorBytes);
  for (uint32_t i = 1; i < count; ++i) {
    row += stride;
    for (uint32_t v = 0; v < vectors; ++v) {
      largest[v] = Q6_Vub_vmax_VubVub(largest[v], load(row + v * kVectorBytes));
    }
  }
}

}  // namespace

void run(const Depthwise& depthwise, const Worker& worker) {
  const Windows windows = depthwise.windows;
  const CodePacker packer(depthwise.codes);
  const uint32_t chunk_vectors = 2 * windows.rows.kernel * windows.columns.kernel;
  const Vector* all_weights = worker.at<Vector>(depthwise.weights);
  const ChannelVectors* all_channels = worker.at<ChannelVectors>(depthwise.channel_vectors);
  reduce_windows(windows, depthwise.output, worker, [&](const uint8_t* window, uint32_t, uint32_t chunk) {
    const ChannelVectors* channels = all_channels + 4 * chunk;
    const Vector* weights = all_weights + chunk * chunk_vectors;
    LaneSums sums(as_vector(channels[0].bias), as_vector(channels[1].bias), as_vector(channels[2].bias),
                  as_vector(channels[3].bias));
    for_each_tap(windows, window, [&](Vector codes) {
      sums.add(codes, weights[0], weights[1]);
      weights += 2;
    });
    return sums.codes(packer, [&](Vector words, int j) {
      return rescale(words, as_vector(channels[j].multiplier), as_vector(channels[j].shift));
    });
  });
}

// Padding holds the zero point, so it adds nothing; the host's table has each window's divisor.
void run(const AveragePool& pool, const Worker& worker) {
  const Windows windows = pool.windows;
  const CodePacker packer(pool.codes);
  const uint32_t zero_sum = windows.rows.kernel * windows.columns.kernel * pool.input_zero_point;
  const Vector start = Q6_V_vsplat_R(static_cast<int32_t>(0 - zero_sum));
  const Rescale* factors = worker.at<Rescale>(pool.rescale);
  reduce_windows(windows, pool.output, worker, [&](const uint8_t* window, uint32_t position, uint32_t) {
    LaneSums sums(start);
    for_each_tap(windows, window, [&](Vector codes) { sums.add(codes, 1); });
    return sums.codes(packer, factors[position]);
  });
}

// Down, then across, over whole rows: the vectors are full however few the channels are.
void run(const MaxPool& pool, const Worker& worker) {
  const Windows windows = pool.windows;
  const WindowAxis columns = windows.columns;
  const uint32_t row_vectors = vectors_for(windows.row_bytes());
  const uint32_t start_vectors = vectors_for(((columns.out - 1) * columns.stride + 1) * windows.channels);
  Vector* down = worker.at<Vector>(pool.rows) + 2 * worker.index * (row_vectors + MaxPool::kExtraRowVectors);
  Vector* across = down + row_vectors + MaxPool::kExtraRowVectors;
  const RunCopier pick(windows.channels, columns.stride * windows.channels, windows.channels);
  for_each_window_row(worker, windows, [&](uint32_t row, uint32_t, uint32_t offset) {
    max_of_rows(down, row_vectors, worker.at(windows.input) + offset, windows.rows.kernel,
                windows.rows.dilation * windows.row_bytes());
    max_of_rows(across, start_vectors, reinterpret_cast<const uint8_t*>(down), columns.kernel,
                columns.dilation * windows.channels);
    pick(worker.at(pool.output) + row * columns.out * windows.channels,
         reinterpret_cast<const uint8_t*>(across), columns.out);
  });
}

}  // namespace staffa::dsp
