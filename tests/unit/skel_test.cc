// The skel's defences, through its real entry point under the emulator.
#include <gtest/gtest.h>

#include "backends/hexagon/hexagon_backend.h"
#include "backends/hexagon/shared_buffer.h"
#include "backends/hexagon/user_rule.h"
#include "base/system.h"
#include "support/environment.h"
#include "support/random.h"
#include "support/skel_fixture.h"

namespace staffa::testing {
namespace {

using dsp::Method;
using hexagon::Mapping;
using hexagon::SharedBuffer;

TEST_F(Skel, TellsAnotherReleaseItsVersion) {
  const dsp::HelloRequest hello{dsp::kProtocolVersion + 1};
  const dsp::Reply reply = connection.call(Method::kHello, {{&hello, sizeof(hello)}});
  EXPECT_EQ(reply.status, dsp::Status::kWrongVersion);
  EXPECT_EQ(reply.value, dsp::kProtocolVersion);
}

TEST(SkelGreeting, DescribesTheTarget) {
  const ScopedVariable level("STAFFA_EMULATOR_ARCH", 73);
  const ScopedVariable units("STAFFA_EMULATOR_HVX_UNITS", 3);
  const ScopedVariable vtcm("STAFFA_EMULATOR_VTCM_KIB", 2048);
  hexagon::Connection connection;
  const dsp::HelloRequest hello{dsp::kProtocolVersion};
  EXPECT_EQ(connection.call(Method::kHello, {{&hello, sizeof(hello)}}).greeting.vtcm_bytes, 2U << 20);
  const hexagon::Target& target = connection.target();
  EXPECT_EQ(target.level, 73);
  EXPECT_EQ(target.hvx_units, 3U);
  EXPECT_EQ(target.vtcm_bytes, 2 << 20);
}

TEST_F(Skel, RunsOnlyWhatIsLoaded) {
  input.data()[99] = std::byte{42};
  const uint32_t program = load({copy(kInput, kArena, 100), copy(kArena, kOutput, 100)}).value;
  EXPECT_EQ(run({program + 1, 0, 2}), dsp::Status::kBadRequest);
  EXPECT_EQ(run({program, 1, 2}), dsp::Status::kBadRequest);
  EXPECT_EQ(run({program, 1, UINT32_MAX}), dsp::Status::kBadRequest);
  EXPECT_EQ(run({program, 0, 2}, kRegionBytes - 1), dsp::Status::kBadRequest);
  EXPECT_EQ(output.data()[99], std::byte{0});
  EXPECT_EQ(run({program, 0, 2}), dsp::Status::kOk);
  EXPECT_EQ(output.data()[99], std::byte{42});
  EXPECT_EQ(unload(program), dsp::Status::kOk);
  EXPECT_EQ(run({program, 0, 2}), dsp::Status::kBadRequest);
  EXPECT_EQ(unload(program), dsp::Status::kBadRequest);
}

TEST_F(Skel, FindsResidentRegionsInPinnedBuffers) {
  constexpr uint32_t kBytes = kRegionBytes - dsp::kVectorBytes;
  const SharedBuffer weights{connection.rpc(), kRegionBytes};
  weights.data()[dsp::kVectorBytes + 99] = std::byte{7};
  const Mapping mapping(connection, weights);
  const auto pin = [&](const dsp::PinRequest& request) {
    return connection.call(Method::kPin, {{&request, sizeof(request)}});
  };
  const auto load_with = [&](const Command& command, uint32_t is_written) {
    struct {
      dsp::LoadRequest request;
      dsp::ResidentRegion region;
    } message{{mapped_constants.for_skel(), mapped_arena.for_skel()}, {kBytes, is_written}};
    for (const dsp::Ref start : {kConstants, kArena, kInput, kOutput})
      message.request.region_bytes[dsp::index_of(start.region)] = kRegionBytes;
    return connection.call(Method::kLoad, {{&message, sizeof(message)}, {&command, sizeof(command)}});
  };
  const dsp::Ref resident{Region::kResident, 0};
  EXPECT_EQ(load_with(copy(kInput, resident, 100), 0).status, dsp::Status::kBadCommand);
  EXPECT_EQ(load_with(copy(kInput, resident, 100), 1).status, dsp::Status::kOk);
  EXPECT_EQ(load_with(copy(resident + (kBytes - 100), kOutput, 100), 0).status, dsp::Status::kBadCommand);
  EXPECT_EQ(load({copy(resident, kOutput, 100)}).status, dsp::Status::kBadCommand);

  const dsp::RunRequest request{load_with(copy(resident, kOutput, 100), 0).value, 0, 1};
  const auto run_with = [&](uint32_t number, uint32_t offset = dsp::kVectorBytes) {
    const struct {
      dsp::RunRequest request;
      dsp::ResidentPlace place;
    } message{request, {number, offset}};
    return connection.call(Method::kRun, {{&message, sizeof(message)}, input.argument()}, {output.argument()})
        .status;
  };
  EXPECT_EQ(pin({{-1}, kRegionBytes}).status, dsp::Status::kNotMapped);
  const uint32_t whole = pin({mapping.for_skel(), kRegionBytes}).value;
  const uint32_t too_short = pin({mapping.for_skel(), kRegionBytes - 1}).value;
  EXPECT_EQ(run_with(whole), dsp::Status::kOk);
  EXPECT_EQ(output.data()[99], std::byte{7});
  EXPECT_EQ(run_with(whole, 64), dsp::Status::kBadRequest);
  EXPECT_EQ(run(request), dsp::Status::kBadRequest);
  connection.give_back(Method::kUnpin, whole);
  for (const uint32_t number : {whole, too_short, dsp::kMaxPinned + 1})
    EXPECT_EQ(run_with(number), dsp::Status::kBadRequest);
  connection.give_back(Method::kUnpin, too_short);
}

TEST_F(Skel, VotesForClocksUntilAskedNotTo) {
  const uint32_t program = load({copy(kInput, kArena, 100)}).value;
  EXPECT_FALSE(reply_to({program, 0, 1}).holds_vote);
  EXPECT_TRUE(reply_to({program, 0, 1, clock_vote_for("BURST")}).holds_vote);
  EXPECT_TRUE(reply_to({program, 0, 1, clock_vote_for("power_saver")}).holds_vote);
  EXPECT_FALSE(reply_to({program, 0, 1, clock_vote_for("system_settings")}).holds_vote);
}

TEST_F(Skel, StopsBetweenCommandsWhenTheStopWordHoldsTheRunsToken) {
  input.data()[0] = std::byte{42};
  const uint32_t program = load({copy(kInput, kArena, 100), copy(kArena, kOutput, 100)}).value;
  constants.access([](std::byte* data) { data[kConstantBytes] = std::byte{3}; });
  EXPECT_EQ(run({.program = program, .command_count = 2, .stop_token = 3}), dsp::Status::kStopped);
  EXPECT_EQ(output.data()[0], std::byte{0});
  EXPECT_EQ(run({.program = program, .command_count = 2, .stop_token = 4}), dsp::Status::kOk);
  EXPECT_EQ(output.data()[0], std::byte{42});
}

class SkelVotes : public Skel {
 protected:
  // The target, the least and the most of the core, the bus's target, and the latency.
  std::array<uint32_t, 5> vote_of(std::string_view profile) {
    reply_to({program_, 0, 1, clock_vote_for(profile)});
    std::string why_not;
    struct {
      std::array<uint8_t, 4> corners;
      uint32_t latency;
    } vote{};
    SharedLibrary::open(connection.rpc().library, why_not)
        ->find<void(void*)>("fastrpc_emulator_last_vote")(&vote);
    return {vote.corners[0], vote.corners[1], vote.corners[2], vote.corners[3], vote.latency};
  }

 private:
  uint32_t program_ = load({copy(kInput, kArena, 100)}).value;
};
using Vote = std::array<uint32_t, 5>;

TEST_F(SkelVotes, OnlyProfilesThatSavePowerCapTheClock) {
  EXPECT_EQ(vote_of("burst"), (Vote{255, 255, 255, 255, 100}));
  EXPECT_EQ(vote_of("balanced"), (Vote{6, 0, 0, 0, 100}));
  EXPECT_EQ(vote_of("high_performance"), (Vote{6, 6, 0, 0, 100}));
  EXPECT_EQ(vote_of("power_saver"), (Vote{2, 0, 2, 0, 65535}));
  EXPECT_EQ(vote_of("system_settings"), (Vote{0, 0, 0, 0, 65535}));
}

struct OldPowerManager {
  ScopedVariable system{"STAFFA_EMULATOR_SYSTEM", "no-bus-votes"};
};
class OldSkelVotes : public OldPowerManager, public SkelVotes {};

TEST_F(OldSkelVotes, BurstFallsBackToTheOlderRequest) {
  EXPECT_EQ(vote_of("burst"), (Vote{7, 7, 0, 0, 100}));
}

struct RefusedVotes {
  ScopedVariable fault{"STAFFA_EMULATOR_FAULT", "vote=0x1"};
};
class SkelWithoutVotes : public RefusedVotes, public Skel {};

TEST_F(SkelWithoutVotes, RunsAllTheSame) {
  const dsp::Reply reply = reply_to({load({copy(kInput, kArena, 100)}).value, 0, 1, clock_vote_for("burst")});
  EXPECT_EQ(reply.status, dsp::Status::kOk);
  EXPECT_FALSE(reply.holds_vote);
}

TEST_F(Skel, GivesItsWorkersEachRunsPriority) {
  const uint32_t program = load({copy(kInput, kArena, 100)}).value;
  for (const auto& [change, due] :
       {std::pair{32, 224}, {32, 224}, {0, 192}, {-64, 128}, {INT32_MAX, 254}, {INT32_MIN, 1}}) {
    EXPECT_EQ(reply_to({program, 0, 1, {}, {}, change}).priority, due);
  }
}

TEST_F(Skel, NeedsEveryRegionThatTheProgramHas) {
  const dsp::RunRequest request{load({copy(kInput, kOutput, 100)}).value, 0, 1};
  EXPECT_EQ(connection.call(Method::kRun, {{&request, sizeof(request)}, input.argument()}).status,
            dsp::Status::kBadRequest);
  EXPECT_EQ(connection.call(Method::kRun, {{&request, sizeof(request)}}, {output.argument()}).status,
            dsp::Status::kBadRequest);
}

// The DSP opens after the variable is set.
struct VtcmOfSize : ::testing::WithParamInterface<int> {
  ScopedVariable size{"STAFFA_EMULATOR_VTCM_KIB", GetParam()};
};
class SkelWithVtcm : public VtcmOfSize, public Skel {};

TEST_P(SkelWithVtcm, WorksThereWhenItIsGrantedAndElseInTheArena) {
  std::ranges::fill(std::span(input.data(), kRegionBytes), std::byte{1});
  const uint32_t program = load({sound_commands().back()}).value;
  const bool is_granted = GetParam() * 1024 >= int{kFastBytes};
  for (int run = 0; run < 2; ++run) EXPECT_EQ(reply_to({program, 0, 1}).used_vtcm, is_granted);
  unload(program);  // Only that flushes the arena.
  arena.access([&](const std::byte* data) {
    EXPECT_EQ(data[kNearTheEnd + 699], std::byte{1});
    EXPECT_EQ(data[kRegionBytes] == std::byte{0}, is_granted);
  });
}

INSTANTIATE_TEST_SUITE_P(, SkelWithVtcm, ::testing::Values(0, 64, 256));

TEST_F(Skel, RefusesMemoryThatWasNotShared) {
  EXPECT_EQ(load(sound_commands(), {-1}).status, dsp::Status::kNotMapped);
}

TEST_F(Skel, NamesTheCommandThatItRefuses) {
  Command unknown = copy(kInput, kArena, 100);
  unknown.opcode = Opcode::kEnd;
  const std::vector<Command> unsafe = {
      copy(kInput, kArena + (kRegionBytes - 50), 100),
      copy(kInput + (UINT32_MAX - 10), kArena, 100),
      copy(kInput, kArena, UINT32_MAX),
      copy(kInput, kConstants, 100),
      copy(kArena, kInput, 100),
      copy(kOutput, kArena, 100),
      copy(kArena, kArena + 99, 100),
      copy({static_cast<Region>(dsp::index_of(Region::kInput) + 1), 0}, kArena, 100),
      copy(kInput, {static_cast<Region>(dsp::kRegionCount), 0}, 100),
      dsp::Lookup{kInput, kConstants + 1, kArena, 100},
      dsp::UserCall{kConstants, 100, kFast},
      dsp::LoadWeights{kInput, kArena, 1, 0, {Region{1 << 28}, 0}, kArena, 0, dsp::MatrixStore::kCodes},
      dsp::LoadWeights{kInput, kArena, 1, 0, kInput, {Region{1 << 28}, 0}, 0, dsp::MatrixStore::kCodes},
      Command{},
      unknown,
  };
  for (size_t i = 0; i < unsafe.size(); ++i) {
    const dsp::Reply reply = load({copy(kInput, kArena, 100), unsafe[i]});
    EXPECT_EQ(reply.status, dsp::Status::kBadCommand) << i;
    EXPECT_EQ(reply.value, 1U) << i;
  }
}

// No library is open, so a description that is read to its end is then refused for naming one.
TEST_F(Skel, SurvivesAlteredDescriptionsOfUserOperators) {
  const udo::Form table{SNPE_UDO_DATATYPE_UINT_8,
                        SNPE_UDO_LAYOUT_NHWC,
                        {3},
                        {},
                        Tensor::from(Type::kUint8, {3}, std::vector<uint8_t>(3))};
  const udo::Call call{.core = udo::Core::kDsp,
                       .type = "Op",
                       .parameters = {{"table", SNPE_UDO_PARAMTYPE_TENSOR, table},
                                      {"mode", SNPE_UDO_PARAMTYPE_STRING, {}, "text"}},
                       .inputs = {{}},
                       .outputs = {{}}};
  const std::vector<std::byte> sound = hexagon::describe_call(call, 1, {{}, {}});
  std::map<dsp::Status, int> answers;
  for (int seed = 0; seed < 2000; ++seed) {
    Random random(seed);
    std::vector<std::byte> bytes = sound;
    uint32_t& word = reinterpret_cast<uint32_t*>(bytes.data())[random.between(0, 60)];
    word = random.among({0, word + 1, word - 1, word + 1024, 1 << 28, INT32_MAX, UINT32_MAX});
    const dsp::QueryRequest request{static_cast<uint32_t>(bytes.size())};
    std::array<dsp::UserWish, 2> wishes{};
    ++answers[connection
                  .call(Method::kQuery, {{&request, sizeof(request)}, {bytes.data(), bytes.size()}},
                        {{wishes.data(), sizeof(wishes)}})
                  .status];
  }
  EXPECT_GT(answers[dsp::Status::kBadCommand], 200);
  EXPECT_EQ(answers[dsp::Status::kBadCommand] + answers[dsp::Status::kBadRequest], 2000);
  EXPECT_GT(answers[dsp::Status::kBadRequest], 200);
}

// A crash of the DSP would fail the call.
TEST_F(Skel, SurvivesEveryAlteredCommandThatItAccepts) {
  const std::vector<Command> sound = sound_commands();
  const dsp::Reply all = load(sound);
  ASSERT_EQ(all.status, dsp::Status::kOk) << "command " << all.value;
  unload(all.value);

  std::vector<int> accepted(sound.size());
  constexpr int kTrials = 9000;
  for (int seed = 0; seed < kTrials; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Command command = sound[seed % sound.size()];
    auto* words = reinterpret_cast<uint32_t*>(command.bytes);
    const int64_t count = dsp::visit(command, [](const auto& body) { return sizeof(body) / 4; });
    for (int64_t changes = random.between(1, 3); changes > 0; --changes) {
      uint32_t& word = words[random.between(0, count - 1)];
      word = random.among({0, 1, word + 1, word - 1, word * 2, word + 4, word + 128, word + 1024, 1 << 16,
                           INT32_MAX, 1U << 31, UINT32_MAX});
    }
    const dsp::Reply reply = load({command});
    if (reply.status == dsp::Status::kBadCommand) continue;
    if (!std::ranges::equal(command.bytes, sound[seed % sound.size()].bytes)) ++accepted[seed % sound.size()];
    const dsp::Status status = run({reply.value, 0, 1});
    const bool has_indices =
        dsp::visit(command, []<typename Body>(const Body&) { return requires { Body::kMayFault; }; });
    ASSERT_TRUE(status == dsp::Status::kOk || (status == dsp::Status::kBadIndex && has_indices));
    unload(reply.value);
  }
  const int64_t each = kTrials / std::ssize(sound);
  for (size_t i = 0; i < sound.size(); ++i) {
    EXPECT_GT(accepted[i], each / 25) << "command " << i;
    EXPECT_LT(accepted[i], each * 9 / 10) << "command " << i;
  }
}

}  // namespace
}  // namespace staffa::testing
