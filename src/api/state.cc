#include "api/boundary.h"
#include "api/handles.h"

using namespace staffa;
using namespace staffa::c_api;

staffa_status staffa_model_add_states(staffa_model* model, const staffa_state_pair* pairs, size_t count,
                                      int64_t capacity) {
  return guarded([&] {
    std::vector<StatePair> own;
    for (const staffa_state_pair& pair : array(pairs, count, "pairs"))
      own.push_back({text(pair.output, "output"), text(pair.input, "input")});
    required(model, "model").model.add_states(own, capacity);
    model->describe();
  });
}

staffa_status staffa_session_reset_state(staffa_session* session) {
  return guarded([&] { required(session, "session").session.reset_state(); });
}

staffa_status staffa_session_read_state(staffa_session* session, size_t index, staffa_tensor* tensor) {
  return guarded([&] { fill_in(tensor, required(session, "session").session.read_state(index)); });
}

staffa_status staffa_session_write_state(staffa_session* session, size_t index, const staffa_tensor* tensor) {
  return guarded([&] { required(session, "session").session.write_state(index, to_view(tensor)); });
}
