// What lies behind the model and session handles.
#pragma once

#include "api/model_info.h"
#include "quantize/quantize.h"

namespace staffa::c_api {

// The quantiser's report as C structs.
class QuantizeInfo {
 public:
  explicit QuantizeInfo(QuantizeReport report);
  QuantizeInfo(const QuantizeInfo&) = delete;
  QuantizeInfo& operator=(const QuantizeInfo&) = delete;

  const staffa_quantize_report* get() const { return &report_; }

 private:
  QuantizeReport source_;
  PointerList<staffa_quantize_result> results_;
  PointerList<staffa_widened_tensor> widened_;
  PointerList<staffa_widened_tensor> widened_weights_;
  PointerList<staffa_float_stretch> float_stretches_;
  std::vector<const char*> warnings_;
  staffa_quantize_report report_{};
};

}  // namespace staffa::c_api

struct staffa_model {
  explicit staffa_model(staffa::Model opened) : model(std::move(opened)) { describe(); }
  void describe() { info = std::make_unique<staffa::c_api::ModelInfo>(model); }

  staffa::Model model;
  std::unique_ptr<staffa::c_api::ModelInfo> info;
  std::unique_ptr<staffa::c_api::QuantizeInfo> quantize_info;
};

struct staffa_session {
  // Calibration lends its own session to a callback, so a handle need not own one.
  explicit staffa_session(staffa::Session& lent) : session(lent), info(lent.model(), lent.buffer_type()) {
    for (const staffa::Runtime& runtime : lent.runtimes().runtimes)
      hardware += (hardware.empty() ? "" : "\n") + runtime.backend->hardware();
  }

  std::unique_ptr<staffa::Session> owned;
  staffa::Session& session;
  staffa::c_api::ModelInfo info;
  // Planning may add a note. The earlier texts stay valid.
  mutable std::deque<std::string> notes;
  std::string hardware;

  // The last report, with copies of its texts: its plan may be dropped before the next.
  std::deque<std::string> report_texts;
  std::deque<std::vector<const char*>> report_lists;
  staffa::c_api::PointerList<staffa_node_report> node_reports;
  staffa_report report{};
};
