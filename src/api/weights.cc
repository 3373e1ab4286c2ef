#include "api/boundary.h"
#include "ops/packed_matrix.h"
#include "runtime/runtimes.h"

using namespace staffa;
using namespace staffa::c_api;

struct staffa_weights {
  int64_t bytes;
  std::unique_ptr<DeviceBuffer> buffer;
  staffa_tensor tensor{sizeof(staffa_tensor),     STAFFA_UINT8, 1, &bytes, buffer->data(),
                       static_cast<size_t>(bytes)};
};

namespace {

PackedLayout layout_of(const staffa_weights_source& source) {
  return {source.rows, source.depth, source.bits, source.has_offsets != 0, source.for_matrix_unit != 0};
}

}  // namespace

staffa_status staffa_weights_measure(const staffa_weights_source* source, size_t* size) {
  return guarded(
      [&] { required(size, "size") = layout_of(read_struct(&required(source, "source"))).bytes(); });
}

staffa_status staffa_weights_pack(const staffa_weights_source* source, staffa_weights** weights) {
  return guarded([&] {
    staffa_weights*& made = result(weights, "weights");
    const staffa_weights_source given = read_struct(&required(source, "source"));
    required(given.read_row, "read_row");
    const auto read_row = [&](int64_t index, const SourceRow& row) {
      const staffa_weights_row target{row.codes.data(), row.scales.data(), row.offsets.data(),
                                      row.reals.data()};
      if (const staffa_status status = given.read_row(given.user, index, &target); status != STAFFA_OK) {
        fail(static_cast<Status>(status), "the caller did not give row ", index, " of the weights");
      }
    };
    const PackedLayout layout = layout_of(given);
    made = new staffa_weights{
        layout.bytes(), dsp_device().allocate_constant(
                            layout.bytes(), [&](std::byte* data) { pack_matrix(layout, read_row, data); })};
  });
}

const staffa_tensor* staffa_weights_get_tensor(const staffa_weights* weights) {
  return weights != nullptr ? &weights->tensor : nullptr;
}

void staffa_weights_release(staffa_weights* weights) { delete weights; }
