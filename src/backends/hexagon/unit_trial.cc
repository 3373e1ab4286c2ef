#include "backends/hexagon/unit_trial.h"

#include <cstring>
#include <random>

#include "backends/hexagon/connection.h"
#include "base/text.h"

namespace staffa::hexagon {
namespace {

using dsp::MatrixStore;

// Each form multiplies one tile's worth of pixels in two steps, into two planes.
constexpr uint32_t kTrialSteps = 2;
constexpr uint32_t kTrialPlanes = 2;
constexpr uint32_t kSide = dsp::kPlaneChannels;

// The start of VTCM during the trial. Blocks of weights are [step][plane] for a deep pass, and [plane][step]
// for plain ones.
struct TrialOperands {
  uint8_t activations[3 * dsp::kTileBytes];
  int8_t weights[kTrialSteps * kTrialPlanes][dsp::kWeightBlockBytes];
  struct Table {
    uint32_t factors[kSide];
    int32_t offsets[kSide];
  } code_tables[kTrialPlanes], wide_tables[kTrialPlanes], raw_tables[kTrialPlanes][4];
  dsp::MatrixProduct::Pass passes[kTrialPlanes];
  uint32_t steps[3][kTrialSteps];  // Whole tiles, shifted ones, and shifted ones of wide codes.
};

constexpr uint32_t kResultsStart =
    (sizeof(TrialOperands) + dsp::kTileBytes - 1) / dsp::kTileBytes * dsp::kTileBytes;

// Positions, which a wide code has two of. One is odd, and one a multiple of four.
constexpr uint32_t kFirstPositions[3][kTrialSteps] = {{0, 64}, {13, 100}, {26, 100}};

size_t steps_index(const MatrixForm& form) {
  return form.shifts ? (form.store == MatrixStore::kWideCodes ? 2 : 1) : 0;
}

uint32_t byte_of_position(const MatrixForm& form, uint32_t position, uint32_t channel) {
  return form.store == MatrixStore::kWideCodes ? position / 4 * 128 + 4 * channel + position % 4
                                               : kSide * position + channel;
}

// The factors leave most results between the limits, and the raw offsets reach all four bytes.
TrialOperands seeded_operands() {
  TrialOperands operands{};
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): the answers are to be known.
  const auto bits = [&](int count) { return static_cast<uint32_t>(random() >> 7) & ((1U << count) - 1); };
  for (uint8_t& code : operands.activations) code = static_cast<uint8_t>(bits(8));
  for (auto& block : operands.weights)
    std::ranges::generate(block, [&] { return static_cast<int8_t>(bits(8)); });
  for (uint32_t i = 0; i < kTrialPlanes * kSide; ++i) {
    const uint32_t plane = i / kSide;
    const uint32_t n = i % kSide;
    operands.code_tables[plane].factors[n] = dsp::table_factor(bits(10), n < 28 ? 13 : n - 9, true);
    operands.code_tables[plane].offsets[n] = static_cast<int32_t>(bits(18));
    operands.wide_tables[plane].factors[n] =
        dsp::table_factor(bits(10), n < 24 ? 13 : 2 * n - 43, n % 2 == 0);
    operands.wide_tables[plane].offsets[n] = static_cast<int32_t>(bits(18));
    const int32_t offset = (static_cast<int32_t>(bits(20)) - (1 << 19)) * 4001;
    for (uint32_t byte = 0; byte < 4; ++byte) {
      operands.raw_tables[plane][byte].factors[n] = dsp::raw_factor(byte);
      operands.raw_tables[plane][byte].offsets[n] = offset;
    }
  }
  for (auto& pass : operands.passes) pass = {0, kTrialSteps, 0};
  for (const MatrixForm form : {MatrixForm{MatrixStore::kCodes, false}, MatrixForm{MatrixStore::kCodes, true},
                                MatrixForm{MatrixStore::kWideCodes, true}}) {
    for (uint32_t s = 0; s < kTrialSteps; ++s)
      operands.steps[steps_index(form)][s] = byte_of_position(form, kFirstPositions[steps_index(form)][s], 0);
  }
  return operands;
}

dsp::MatrixProduct trial_product(const MatrixForm& form, uint32_t output) {
  const auto at = [](size_t offset) { return dsp::Ref{dsp::Region::kTiles, static_cast<uint32_t>(offset)}; };
  size_t tables = offsetof(TrialOperands, raw_tables);
  if (form.store == MatrixStore::kCodes) tables = offsetof(TrialOperands, code_tables);
  if (form.store == MatrixStore::kWideCodes) tables = offsetof(TrialOperands, wide_tables);
  return {.input = at(0),
          .reach = 2 * dsp::kTileBytes - 1,
          .tiles = 1,
          .passes = at(offsetof(TrialOperands, passes)),
          .pass_count = form.is_deep ? 1 : kTrialPlanes,
          .steps = at(offsetof(TrialOperands, steps) + steps_index(form) * sizeof(TrialOperands::steps[0])),
          .step_count = kTrialSteps,
          .weights = at(offsetof(TrialOperands, weights)),
          .weight_blocks = kTrialSteps * kTrialPlanes,
          .tables = at(tables),
          .output = at(kResultsStart + output),
          .plane_pitch = dsp::kTileBytes,
          .byte_pitch = kTrialPlanes * dsp::kTileBytes,
          .store = form.store,
          .is_deep = form.is_deep,
          .shifts = form.shifts};
}

using TileSums = std::array<std::array<int32_t, kSide>, dsp::kTilePixels>;

TileSums known_sums(const TrialOperands& operands, const MatrixForm& form, uint32_t plane) {
  TileSums sums{};
  for (uint32_t s = 0; s < kTrialSteps; ++s) {
    const int8_t* block = operands.weights[form.is_deep ? s * kTrialPlanes + plane : plane * kTrialSteps + s];
    for (uint32_t k = 0; k < kSide; ++k) {
      std::array<int16_t, kSide> row{};
      for (uint32_t n = 0; n < kSide; ++n)
        row[n] = block[k / 4 * 128 + 4 * n + k % 4];  // NOLINT(bugprone-signed-char-misuse)
      for (uint32_t position = 0; position < dsp::kTilePixels; ++position) {
        const int16_t code =
            operands.activations[byte_of_position(form, kFirstPositions[steps_index(form)][s] + position, k)];
        for (uint32_t n = 0; n < kSide; ++n) sums[position][n] += code * row[n];
      }
    }
  }
  return sums;
}

// The unit's conversion, which shifts by the exponent less `unit_exponent`, and then drops `fraction_bits`.
int64_t converted(const TrialOperands::Table& table, uint32_t n, int64_t sum, int unit_exponent,
                  int fraction_bits) {
  const uint32_t factor = table.factors[n];
  const int64_t shifted = ((sum + table.offsets[n]) * (int64_t{1} << (factor >> 10 & 31))) >> unit_exponent;
  return (shifted * (1024 + (factor & 1023)) + (int64_t{factor >> 22} << (fraction_bits - 1))) >>
         fraction_bits;
}

bool has_known_answer(const TrialOperands& operands, const MatrixForm& form, const uint8_t* results) {
  bool is_right = true;
  for (uint32_t plane = 0; plane < kTrialPlanes; ++plane, results += dsp::kTileBytes) {
    const TileSums sums = known_sums(operands, form, plane);
    for (uint32_t i = 0; i < dsp::kTileBytes; ++i) {
      const uint32_t position = i / kSide;
      const uint32_t n = i % kSide;
      const auto expect = [&](uint32_t tile, int64_t bytes) {
        is_right = is_right && results[tile * dsp::kTileBytes + byte_of_position(form, position, n)] ==
                                   static_cast<uint8_t>(bytes);
      };
      if (form.store == MatrixStore::kCodes) {
        expect(0, std::clamp<int64_t>(converted(operands.code_tables[plane], n, sums[position][n], 20, 14), 0,
                                      UINT8_MAX));
      } else if (form.store == MatrixStore::kWideCodes) {
        const int64_t sum = sums[position | 1][n] + (sums[position & ~1U][n] >> 8);
        expect(0, std::clamp<int64_t>(converted(operands.wide_tables[plane], n, sum, 8, 18), 0, UINT16_MAX) >>
                      (8 * (position % 2)));
      } else {
        for (uint32_t byte = 0; byte < 4; ++byte) {
          expect(byte * kTrialPlanes,
                 (int64_t{sums[position][n]} + operands.raw_tables[plane][byte].offsets[n]) >> (8 * byte));
        }
      }
    }
  }
  return is_right;
}

std::string name_of(const MatrixForm& form) {
  const char* codes = form.store == MatrixStore::kCodes ? "8-bit codes" : "16-bit codes";
  return concat(dsp::is_raw(form.store) ? "raw sums" : codes, form.shifts ? ", shifted" : "",
                form.is_deep ? ", deep" : "");
}

UnitTrial refused(dsp::Status status) {
  if (status == dsp::Status::kNoMatrixPower)
    return UnitTrial::lacking("the DSP refuses to power it, and may have none");
  return {.report = {.state = status == dsp::Status::kNoMatrixLock
                                  ? "the DSP refuses its lock"
                                  : "it is busy: another client holds it or some of VTCM"},
          .is_worth_a_note = true,
          .is_final = false};
}

UnitTrial verdict_on(std::span<const MatrixForm> forms, const MatrixUnit& unit) {
  UnitTrial trial{.report = {.is_used = unit.right_forms.any(),
                             .state = "it gives the known answers",
                             .page_bytes = static_cast<uint64_t>(unit.page_bytes)},
                  .is_worth_a_note = !unit.right_forms.all()};
  std::vector<std::string> wrong;
  for (const MatrixForm& form : forms) {
    trial.report.forms.emplace_back(name_of(form), unit.has(form));
    if (!unit.has(form)) wrong.push_back(name_of(form));
  }
  if (trial.report.is_used) trial.unit = unit;
  if (!wrong.empty()) {
    trial.report.state =
        "it gives wrong answers in " + (trial.unit ? "these forms: " + join(wrong, "; ") : "every form");
  }
  return trial;
}

}  // namespace

UnitTrial UnitTrial::run(Connection& connection) {
  constexpr int kFirstLevel = 68;
  const Target& target = connection.target();
  if (std::max(connection.architecture(), target.level) < kFirstLevel)
    return {.report = {.state = "a Hexagon before v68 has none"}};
  if (target.level < kFirstLevel)
    return lacking(concat(connection.skel(), " has no code for it; install the skel for v68 or later"));
  if (target.vtcm_bytes < dsp::VtcmRequest::kSmallPage) return lacking("the DSP has under 256 KiB of VTCM");
  if (!connection.offers_matrix_unit()) return lacking("the DSP's system has no functions to ask for it");

  const TrialOperands operands = seeded_operands();
  std::vector<uint8_t> start(kResultsStart);
  std::memcpy(start.data(), &operands, sizeof(operands));
  std::vector<MatrixForm> forms;
  std::vector<dsp::Command> commands;
  uint32_t result_bytes = 0;
  for (const MatrixStore store : {MatrixStore::kCodes, MatrixStore::kWideCodes, MatrixStore::kFourBytes}) {
    for (const int variant : {0, 1, 2, 3}) {
      commands.emplace_back(
          trial_product(forms.emplace_back(store, variant >= 2, variant % 2 == 1), result_bytes));
      result_bytes += kTrialPlanes * dsp::stores_per_tile(store) * dsp::kTileBytes;
    }
  }
  std::vector<uint8_t> results(result_bytes);
  // A process that ended while it was idle says nothing of the unit.
  connection.require_alive();
  const dsp::TrialRequest request{static_cast<uint32_t>(target.vtcm_bytes)};
  const dsp::Reply reply = connection.call(dsp::Method::kTryMatrixUnit,
                                           {{&request, sizeof(request)},
                                            {commands.data(), commands.size() * sizeof(dsp::Command)},
                                            {start.data(), start.size()}},
                                           {{results.data(), results.size()}});
  if (lacks_matrix_unit(reply)) return refused(reply.status);
  require_ok(reply);

  MatrixUnit unit{.page_bytes = reply.value};
  for (size_t i = 0; i < forms.size(); ++i) {
    unit.right_forms[forms[i].index()] = has_known_answer(
        operands, forms[i], &results[commands[i].matrix_product.output.offset - kResultsStart]);
  }
  return verdict_on(forms, unit);
}

}  // namespace staffa::hexagon
