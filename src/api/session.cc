#include <algorithm>

#include "api/boundary.h"
#include "api/handles.h"
#include "base/paths.h"

using namespace staffa;
using namespace staffa::c_api;

namespace {

Frame read_frame(const staffa_frame& given) {
  if (given.format < STAFFA_PIXELS_RGB || given.format > STAFFA_PIXELS_YUYV) {
    fail(Status::kInvalidArgument, given.format, " is no staffa_pixel_format");
  }
  if (given.yuv_matrix != STAFFA_YUV_BT601 && given.yuv_matrix != STAFFA_YUV_BT709)
    fail(Status::kInvalidArgument, given.yuv_matrix, " is no staffa_yuv_matrix");
  const auto bytes = [](const void* plane) { return static_cast<const uint8_t*>(plane); };
  return {.format = static_cast<PixelFormat>(given.format),
          .width = given.width,
          .height = given.height,
          .planes = {bytes(given.planes[0]), bytes(given.planes[1]), bytes(given.third_plane)},
          .strides = {given.strides[0], given.strides[1], given.third_stride},
          .rotation = given.rotation,
          .mirrored = given.mirrored != 0,
          .matrix = static_cast<YuvMatrix>(given.yuv_matrix),
          .has_limited_range = given.limited_range != 0};
}

staffa_dsp_memory memory_of(const Cost& cost) {
  const auto& [unaligned, l1, vtcm, l2, joins, ddr] = cost.dsp_stalls;
  return {cost.dsp_modelled_cycles, cost.dsp_ddr_bytes, unaligned, l1, vtcm, l2, joins, ddr};
}

staffa_gpu_work exported(const GpuWork& work) {
  return {work.launches, work.work_items, work.bytes_read, work.bytes_written};
}

const staffa_report* make_report(staffa_session& handle, const Report& source) {
  handle.report_texts.clear();
  handle.report_lists.clear();
  handle.node_reports = {};
  const auto keep = [&](const std::string& text) { return handle.report_texts.emplace_back(text).c_str(); };

  const Cost& cost = handle.session.last_cost();
  staffa_report& report = handle.report = {.memory_bytes = static_cast<uint64_t>(source.memory_bytes),
                                           .dsp_calls = cost.dsp_calls,
                                           .dsp_packets = cost.dsp_packets,
                                           .dsp_busiest_thread_packets = cost.dsp_busiest_thread_packets,
                                           .dsp_cycles = cost.dsp_cycles,
                                           .dsp_copied_bytes = cost.dsp_copied_bytes,
                                           .clipped_inputs = handle.session.last_clipped_inputs(),
                                           .gpu_reruns = cost.gpu_reruns,
                                           .dsp_matrix_multiplies = cost.dsp_matrix_multiplies,
                                           .dsp_matrix_stores = cost.dsp_matrix_stores,
                                           .dsp_joins = cost.dsp_joins,
                                           .dsp_issue_cycles = cost.dsp_issue_cycles,
                                           .dsp_matrix_refusals = cost.dsp_matrix_refusals,
                                           .dsp_memory = memory_of(cost),
                                           .plans = handle.session.plan_count(),
                                           .gpu_copied_bytes = cost.gpu_copied_bytes};
  GpuWork gpu_work;
  for (const NodeReport& node : source.nodes) {
    const Runtime* runtime = node.placement.runtime;
    std::vector<const char*>& inputs = handle.report_lists.emplace_back();
    for (const std::string& input : node.inputs) inputs.push_back(keep(input));
    handle.node_reports.add({.name = keep(node.name),
                             .op = keep(node.op),
                             .runtime = runtime != nullptr ? runtime->name.c_str() : nullptr,
                             .reason = keep(node.placement.reason),
                             .is_conversion = node.is_conversion,
                             .is_fixed_point = node.is_fixed_point,
                             .macs = node.macs,
                             .milliseconds = node.cost.milliseconds,
                             .dsp_packets = node.cost.dsp_packets,
                             .is_deferred = node.is_deferred,
                             .bytes = node.bytes,
                             .dsp_cycles = node.cost.dsp_cycles,
                             .method = keep(std::string(node.work.method)),
                             .output = keep(node.output),
                             .output_bits = node.output_bits,
                             .input_count = inputs.size(),
                             .inputs = inputs.data(),
                             .method_reason = keep(std::string(node.work.reason)),
                             .dsp_matrix_multiplies = node.cost.dsp_matrix_multiplies,
                             .dsp_matrix_stores = node.cost.dsp_matrix_stores,
                             .dsp_issue_cycles = node.cost.dsp_issue_cycles,
                             .dsp_memory = memory_of(node.cost),
                             .gpu_work = exported(node.work.gpu)});
    gpu_work += node.work.gpu;
    report.macs += node.macs;
    if (runtime != nullptr && report.is_emulated == 0) {
      report.is_emulated = runtime->traits.is_emulated;
    }
  }
  report.gpu_work = exported(gpu_work);
  report.node_count = handle.node_reports.size();
  report.nodes = handle.node_reports.data();
  return &report;
}

Session& session_of(const staffa_session* handle) { return required(handle, "session").session; }

}  // namespace

staffa_status staffa_session_create(const staffa_model* model, const staffa_session_options* options,
                                    staffa_session** session) {
  return guarded([&] {
    staffa_session*& made = result(session, "session");
    const Model& source = required(model, "model").model;
    const staffa_session_options given = read_struct(options);
    SessionOptions own{.threads = given.threads,
                       .timeout = std::chrono::milliseconds(given.timeout_ms),
                       .checks_inputs = given.no_input_check == 0,
                       .cancel = given.cancel};
    if (given.performance_profile != nullptr) own.performance_profile = given.performance_profile;
    if (given.priority != nullptr) own.priority = priority_named(given.priority);
    if (given.buffer_type != nullptr) own.buffer_type = buffer_type_named(given.buffer_type);
    if (given.cache_folder != nullptr) own.cache_folder = path_from(given.cache_folder);
    if (given.runtimes != nullptr) own.runtimes = given.runtimes;
    const std::vector<std::string> outputs = texts(given.outputs, given.output_count, "outputs");
    auto owned = std::make_unique<Session>(outputs.empty() ? source : source.with_outputs(outputs), own);
    made = new staffa_session(*owned);
    made->owned = std::move(owned);
  });
}

void staffa_session_release(staffa_session* session) { delete session; }

const staffa_model_info* staffa_session_get_info(const staffa_session* session) {
  return session != nullptr ? session->info.get() : nullptr;
}

const char* staffa_session_get_notes(const staffa_session* session) {
  const char* text = "";
  guarded([&] {
    if (session == nullptr) return;
    std::string notes = join(session->session.runtimes().notes, "\n");
    if (session->notes.empty() || session->notes.back() != notes) session->notes.push_back(std::move(notes));
    text = session->notes.back().c_str();
  });
  return text;
}

const char* staffa_session_get_hardware(const staffa_session* session) {
  return session != nullptr ? session->hardware.c_str() : "";
}

staffa_status staffa_session_bind_input(staffa_session* session, size_t index, const staffa_tensor* tensor) {
  return guarded([&] { session_of(session).bind_input(index, to_view(tensor)); });
}

staffa_status staffa_session_bind_output(staffa_session* session, size_t index, const staffa_tensor* tensor) {
  return guarded([&] { session_of(session).bind_output(index, to_view(tensor)); });
}

staffa_status staffa_session_set_frame(staffa_session* session, size_t index, const staffa_frame* frame,
                                       staffa_transform* to_frame) {
  return guarded([&] {
    const Affine<float> map =
        session_of(session).set_frame(index, read_frame(read_struct(&required(frame, "frame"))));
    if (to_frame != nullptr) *to_frame = {map.xx, map.xy, map.x0, map.yx, map.yy, map.y0};
  });
}

staffa_status staffa_session_prepare(staffa_session* session) {
  return guarded([&] { session_of(session).prepare(); });
}

staffa_status staffa_session_warm_up(staffa_session* session) {
  return guarded([&] { session_of(session).warm_up(); });
}

staffa_status staffa_session_run(staffa_session* session) {
  return guarded([&] { session_of(session).run(); });
}

staffa_status staffa_session_get_output(const staffa_session* session, size_t index, staffa_tensor* tensor) {
  return guarded([&] { fill_in(tensor, session_of(session).output(index)); });
}

staffa_status staffa_session_describe(staffa_session* session, const staffa_report** report) {
  return guarded([&] {
    const staffa_report*& made = result(report, "report");
    const Report described = session_of(session).describe();
    made = make_report(*session, described);
  });
}

staffa_status staffa_session_profile(staffa_session* session, const staffa_report** report) {
  return guarded([&] {
    const staffa_report*& made = result(report, "report");
    const Report profiled = session_of(session).profile();
    made = make_report(*session, profiled);
  });
}
