// Runs a piece in a Staffa session.
#pragma once

#include <atomic>
#include <map>

#include "piece.h"

namespace staffa::mnn {

inline std::atomic<int64_t> pieces_run = 0;
inline std::atomic<int64_t> dsp_calls_made = 0;

inline constexpr const char* kNotWorthACall = "its piece has too little work to be worth a call";

Model open_piece(const Piece& piece);
// Fails unless Staffa reads the piece and gives its outputs the types and the shapes that MNN has for them.
void require_agreement(const Piece& piece);

class StaffaRunner final : public Runner {
 public:
  StaffaRunner(Model model, const SessionOptions& options);

  // These two begin each resize. The first fails as `require_agreement` does, and gives the reason for each
  // operator that no listed runtime takes. The second compiles.
  std::map<size_t, std::string> examine(const Piece& piece, bool is_whole_model);
  void prepare() { session_.prepare(); }

  void run(const Piece& piece) override;
  void compute(const Piece& piece, const Value& value) override;

 private:
  struct Port {
    size_t value;
    std::vector<int64_t> shape;
    OwnTensor plain;  // Stands in for a tensor that Staffa cannot use where it lies.
  };

  void bind_inputs(Session& session, const Piece& piece);

  Model model_;
  SessionOptions options_;
  Session session_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::optional<int64_t> dsp_calls_;  // Of one run.
};

}  // namespace staffa::mnn
