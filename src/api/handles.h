// What lies behind the model and session handles.
#pragma once

#include "api/model_info.h"
#include "runtime/session.h"

struct staffa_model {
  explicit staffa_model(staffa::Model opened) : model(std::move(opened)) { describe(); }
  void describe() { info = std::make_unique<staffa::c_api::ModelInfo>(model); }

  staffa::Model model;
  std::unique_ptr<staffa::c_api::ModelInfo> info;
};

struct staffa_session {
  // Calibration lends its own session to a callback, so a handle need not own one.
  explicit staffa_session(staffa::Session& lent)
      : session(lent), info(lent.model()), notes(staffa::join(lent.runtimes().notes, "\n")) {}

  std::unique_ptr<staffa::Session> owned;
  staffa::Session& session;
  staffa::c_api::ModelInfo info;
  std::string notes;

  // The last report, with copies of its texts: its plan may be dropped before the next.
  std::deque<std::string> report_texts;
  staffa::c_api::PointerList<staffa_node_report> node_reports;
  staffa_report report{};
};
