#include "skel/user_operation.h"

#include "kernels/kernels.h"
#include "protocol/check.h"

namespace staffa::dsp {
namespace {

uint32_t bytes_in(const UserForm& form) { return product_of(form.dimensions, form.rank, form.element_bytes); }

}  // namespace

UserOperation::~UserOperation() {
  if (has_operation_) library_->functions.release_op(operation_);
  if (has_factory_) library_->functions.release_op_factory(factory_);
  if (library_ == nullptr) return;
  --library_->operations;
  libraries_.drop_if_unused(*library_);
}

bool UserOperation::fits(Ref ref, uint32_t bytes, bool is_written) const {
  return (ref.region == Region::kArena || (is_constant(ref.region) && !is_written)) &&
         ref.offset % kVectorBytes == 0 &&
         uint64_t{ref.offset} + bytes + kSlackBytes <= regions_.bytes[index_of(ref.region)];
}

bool UserOperation::is_safe(const UserTensor& record, bool is_output) const {
  const UserForm& form = record.form;
  if (form.layout == SNPE_UDO_LAYOUT_NULL) return record.tile_bytes == 0;
  return fits(record.elements, bytes_in(form), is_output) &&
         (record.tile_bytes == 0 ||
          (form.rank == 4 && form.element_bytes == 1 && fits(record.tiles, record.tile_bytes, true))) &&
         (record.is_resizable == 0 ||
          (record.size_count <= form.rank && fits(record.sizes, 4 * record.size_count, true)));
}

Reply UserOperation::create(const UserCall& call, uint32_t program) {
  if (const Status status = description_.read(regions_.at(call.description), call.bytes);
      status != Status::kOk)
    return {status};
  for (uint32_t i = 0; i < description_.tensor_count(); ++i) {
    const UserTensor& record = description_.record(i);
    if (!is_safe(record, i >= header().input_count)) return {Status::kBadCommand};
    if (record.form.layout != SNPE_UDO_LAYOUT_NULL) {
      description_.tensors()[i].tensorData =
          regions_.at(record.tile_bytes != 0 ? record.tiles : record.elements);
    }
  }
  if (!written_.allocate(header().output_count)) return {Status::kNoMemory};
  library_ = libraries_.find(header().library);
  if (library_ == nullptr) return {Status::kBadCommand};
  ++library_->operations;

  SnpeUdo_HexNNv2OpFactoryInfra_t graph{program};
  uint32_t code =
      library_->functions.create_op_factory(SNPE_UDO_CORETYPE_DSP, &graph, description_.type(),
                                            header().parameter_count, description_.parameters(), &factory_);
  if (code != 0) return failure(UserFault::kCreateFactory, code);
  has_factory_ = true;
  code = library_->functions.create_operation(factory_, this, header().input_count, description_.tensors(),
                                              header().output_count,
                                              description_.tensors() + header().input_count, &operation_);
  has_operation_ = code == 0;
  return has_operation_ ? Reply{Status::kOk} : failure(UserFault::kCreateOperation, code);
}

// One strided copy for each slice of 32 channels.
bool UserOperation::copy_tiles(const UserTensor& record, const Tiling& tiling, bool to_tiles) {
  const auto& [batch, height, width, depth] = tiling;
  const auto slice = static_cast<uint32_t>(width.padded() * Tiling::kDepth);
  const auto row = static_cast<uint32_t>(width.padded() * depth.padded());
  const auto axis = [&](uint32_t size, uint32_t dense, uint32_t tiled) {
    return to_tiles ? Copy::Axis{size, dense, tiled} : Copy::Axis{size, tiled, dense};
  };
  for (uint32_t channel = 0, run = 0; channel < depth.size; channel += run) {
    const uint32_t place = depth.before + channel;
    run = least(Tiling::kDepth - place % Tiling::kDepth, depth.size - channel);
    const Ref dense = record.elements + channel;
    const Ref tiled = record.tiles + (height.before * row + place / Tiling::kDepth * slice +
                                      width.before * Tiling::kDepth + place % Tiling::kDepth);
    const struct Job {
      Command command;
      uint8_t* const* bases;
    } job = {Copy{to_tiles ? dense : tiled,
                  to_tiles ? tiled : dense,
                  run,
                  {{1},
                   {1},
                   {1},
                   axis(batch, height.size * width.size * depth.size,
                        static_cast<uint32_t>(height.padded()) * row),
                   axis(height.size, width.size * depth.size, row),
                   axis(width.size, depth.size, Tiling::kDepth)}},
             regions_.bases};
    if (!dsp::is_safe(job.command, regions_.bytes, pool_.count())) return false;
    const Status status = pool_.run(
        [](const void* argument, uint32_t index, uint32_t count) {
          const Job& own = *static_cast<const Job*>(argument);
          dsp::run(own.command.copy, {own.bases, index, count});
        },
        &job);
    if (status != Status::kOk) worker_status_ = status;
  }
  return true;
}

Reply UserOperation::execute(uint8_t* vtcm) {
  worker_status_ = Status::kOk;
  for (uint32_t i = 0; i < description_.tensor_count(); ++i) {
    const UserTensor& record = description_.record(i);
    description_.reset(i);
    if (i >= header().input_count) {
      written_.get()[i - header().input_count] = {};
    } else if (record.tile_bytes != 0 && !copy_tiles(record, Tiling::of(record.form.dimensions), true)) {
      return {Status::kBadCommand};
    }
  }
  vtcm_ = vtcm;
  has_vtcm_ = vtcm != nullptr;
  const uint32_t code = library_->functions.execute_op(operation_, true, 0, nullptr);
  vtcm_ = nullptr;
  if (code != 0) return failure(UserFault::kExecute, code);
  for (uint32_t i = 0; i < header().output_count; ++i) {
    if (const Reply reply = collect(i); reply.status != Status::kOk) return reply;
  }
  return {worker_status_};
}

Reply UserOperation::collect(uint32_t output) {
  const UserTensor& record = description_.record(header().input_count + output);
  const UserForm& form = record.form;
  const SnpeUdo_TensorParam_t& tensor = description_.tensors()[header().input_count + output];
  const Written& written = written_.get()[output];
  if (form.layout == SNPE_UDO_LAYOUT_NULL) return {Status::kOk};
  const SnpeUdo_TFQuantize_t& range = tensor.quantizeParams.TFParams;
  if (form.is_quantized != 0 && (range.minValue != form.low || range.maxValue != form.high))
    return failure(UserFault::kRange, 0, output);
  if (record.tile_bytes != 0 && !written.has_tiling) return failure(UserFault::kTiling, 0, output);

  const uint32_t used = product_of(tensor.currDimensions, form.rank);
  const uint32_t room = product_of(form.dimensions, form.rank);
  if (used > room || (used < room && record.is_resizable == 0))
    return failure(UserFault::kSize, used, output);
  if (written.has_bytes && written.bytes < used * form.element_bytes)
    return failure(UserFault::kBytes, written.bytes, output);
  if (record.tile_bytes != 0 && used > 0 && !copy_tiles(record, written.tiling, false))
    return failure(UserFault::kTiling, 0, output);
  if (record.is_resizable == 0 || record.size_count == 0) return {Status::kOk};
  // The dimensions that were put in front to make four go into the first of the model's.
  const uint32_t added = form.rank - record.size_count;
  auto* sizes = reinterpret_cast<uint32_t*>(regions_.at(record.sizes));
  sizes[0] = product_of(tensor.currDimensions, added + 1);
  for (uint32_t d = 1; d < record.size_count; ++d) sizes[d] = tensor.currDimensions[added + d];
  return {Status::kOk};
}

}  // namespace staffa::dsp
