// The memory model, on accesses whose cost is known. A probe skel makes them under QEMU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "backends/hexagon/fastrpc.h"
#include "base/system.h"
#include "support/environment.h"
#include "support/probe_memory.h"

namespace staffa::testing::memory_model {
namespace {

using enum probe::Access;
using probe::Sweep;

constexpr uint32_t kL2Lines = 8192;

// In events of each kind, and lines of DDR.
struct Events {
  int64_t unaligned = 0;
  int64_t l1 = 0;
  int64_t vtcm = 0;
  int64_t l2 = 0;
  int64_t lines = 0;
};

class MemoryModel : public ::testing::Test {
 protected:
  void SetUp() override {
    std::array<int32_t, 2> process{hexagon::FastRpc::kComputeDomain, 1};
    rpc.session_control(2, process.data(), sizeof(process));
    ASSERT_EQ(rpc.open_handle("file:///libprobe_memory_skel.so?probe_invoke&_modver=1.0&_dom=cdsp", &handle),
              0);
  }
  void TearDown() override { rpc.close_handle(handle); }

  hexagon::EmulatedCounts counts_of(const std::vector<Sweep>& sweeps) const {
    const hexagon::RemoteBuffer argument{sweeps.data(), sweeps.size() * sizeof(Sweep)};
    EXPECT_EQ(rpc.invoke(handle, 2 << 24 | 1 << 16, &argument), 0);
    hexagon::EmulatedCounts counts{};
    rpc.last_counts(&counts);
    return counts;
  }

  // The probe's own stack and arguments add a few misses.
  void expect(const std::vector<Sweep>& sweeps, const Events& due) const {
    const hexagon::EmulatedCounts counts = counts_of(sweeps);
    const auto near = [](int64_t count) {
      return ::testing::AllOf(::testing::Ge(count), ::testing::Le(count + 24));
    };
    EXPECT_EQ(counts.stalls[0], 2 * due.unaligned);
    EXPECT_THAT(counts.stalls[1] / 30, near(due.l1));
    EXPECT_EQ(counts.stalls[2], 30 * due.vtcm);
    EXPECT_THAT(counts.stalls[3] / 30, near(due.l2));
    EXPECT_THAT(counts.ddr_bytes / 128, near(due.lines));
    const uint64_t waiting = counts.stalls[0] + counts.stalls[1] + counts.stalls[2] + counts.stalls[3];
    EXPECT_NEAR(counts.modelled_cycles, std::max(counts.issue_cycles + waiting, counts.ddr_bytes / 14), 20);
  }

  ScopedVariable model{"STAFFA_EMULATOR_MEMORY", 1};
  ScopedVariable path{"DSP_LIBRARY_PATH", (own_folder().parent_path() / "tests").string()};
  hexagon::FastRpc rpc = hexagon::FastRpc::open();
  uint64_t handle = 0;
};

TEST_F(MemoryModel, AScalarLoadMissesOnceInEachLine) {
  expect({{kScalarLoads, 16'000, 4}}, {.l1 = 1000, .l2 = 500, .lines = 500});
}

TEST_F(MemoryModel, L1HoldsSixteenKibibytes) {
  expect({{kScalarLoads, 240, 64}, {kScalarLoads, 240, 64}}, {.l1 = 240, .l2 = 120, .lines = 120});
  expect({{kScalarLoads, 260, 64}, {kScalarLoads, 260, 64}}, {.l1 = 520, .l2 = 130, .lines = 130});
}

TEST_F(MemoryModel, ALineThatIsUsedAgainStays) {
  const Sweep kept{kScalarLoads, 100, 64};
  const auto others = [](uint32_t start) { return Sweep{kScalarLoads, 140, 64, start}; };
  expect({kept, others(1 << 16), kept, others(1 << 17), kept}, {.l1 = 380, .l2 = 190, .lines = 190});
}

TEST_F(MemoryModel, AFetchToL1NeedsFifteenPackets) {
  expect({{kFetchedScalarLoads, 1000, 128, 0, 15}}, {.lines = 1000});
  expect({{kFetchedScalarLoads, 1000, 128, 0, 14}}, {.l1 = 1000, .lines = 1000});
}

TEST_F(MemoryModel, VectorsPassL1ByAndTheirStoresEmptyIt) {
  const Sweep scalars{kScalarLoads, 200, 64};
  expect({{kVectorLoads, 100}, scalars}, {.l1 = 200, .l2 = 100, .lines = 100});
  expect({scalars, {kVectorLoads, 100}, scalars}, {.l1 = 200, .l2 = 100, .lines = 100});
  expect({scalars, {kVectorStores, 100}, scalars}, {.l1 = 400, .l2 = 100, .lines = 100});
}

TEST_F(MemoryModel, L2HoldsOneMebibyte) {
  const Sweep fits{kVectorLoads, kL2Lines - 32};
  expect({fits, fits}, {.l2 = fits.count, .lines = fits.count});
  const Sweep spills{kVectorLoads, kL2Lines + 1};
  expect({spills, spills}, {.l2 = 2 * int64_t{spills.count}, .lines = 2 * int64_t{spills.count}});
}

TEST_F(MemoryModel, TheUnalignedFormCostsAtAnyAddress) {
  expect({{kUnalignedLoads, 1000, 256}}, {.unaligned = 1000, .l2 = 1000, .lines = 1000});
  expect({{kUnalignedLoads, 1000, 256, 1}}, {.unaligned = 1000, .l2 = 2000, .lines = 2000});
}

TEST_F(MemoryModel, StoresReachDdrWhenTheyAreEvicted) {
  expect({{kVectorStores, 4000}}, {});
  expect({{kVectorStores, 3 * kL2Lines}}, {.lines = 2 * int64_t{kL2Lines}});
  // A line that a store does not fill is read first.
  expect({{kUnalignedStores, 1000, 256, 1}}, {.unaligned = 1000, .lines = 2000});
}

TEST_F(MemoryModel, ALoadInsideTheLatestBoxesDoesNotStall) {
  const Sweep loads{kVectorLoads, 2000, 256};
  const Sweep box{kFetchBox, 2000, 256};
  const Sweep elsewhere{kFetchBox, 1, 128, 1 << 20};
  expect({box, loads}, {.lines = 2000});
  expect({{kFetchShortBox, 200}, {kVectorLoads, 300}}, {.l2 = 100, .lines = 300});
  expect({box, elsewhere, loads}, {.lines = 2000});
  EXPECT_NEAR(counts_of({box, elsewhere, elsewhere, loads}).stalls[3], 30 * 2000, 30 * 24);
  EXPECT_NEAR(counts_of({box, {kVectorLoads, 2000, 256, 128}}).stalls[3], 30 * 2000, 30 * 24)
      << "between its rows";
}

TEST_F(MemoryModel, ABoxArrivesAtTheSpeedOfDdrUntilTheNextStopsIt) {
  const Sweep box{kFetchBox, 4000};
  // 6400 packets are 12,800 cycles, or 1400 lines.
  EXPECT_NEAR(counts_of({box, {kWait, 6400}, {kFetchBox, 1, 128, 1 << 20}}).ddr_bytes, 128 * 1400, 128 * 30);
  expect({box, {kWait, 100'000}}, {.lines = 4000});
}

TEST_F(MemoryModel, VtcmPassesThroughNoCache) {
  expect({{kVectorStores, 500, 128, 0, 0, 1},
          {kVectorLoads, 500, 128, 0, 0, 1},
          {kScalarLoads, 700, 4, 0, 0, 1}},
         {.vtcm = 700});
}

TEST_F(MemoryModel, OnlyACallThatContinuesAnInferenceFindsTheCachesFull) {
  const Sweep loads{kVectorLoads, 1000};
  expect({loads}, {.l2 = 1000, .lines = 1000});
  rpc.continue_inference();
  expect({loads}, {});
  expect({loads}, {.l2 = 1000, .lines = 1000});
}

// docs/dsp-memory.md has the published figures, which are of one thread, in bytes for each cycle.
TEST_F(MemoryModel, ReadsAtAboutTheRatesOfADevice) {
  const auto rate_of = [&](probe::Access access, bool is_in_cache) {
    const Sweep loads{access, 8000, 128, access == kUnalignedLoads ? 1U : 0};
    if (is_in_cache) {
      counts_of({loads});
      rpc.continue_inference();
    }
    return 128.0 * loads.count / static_cast<double>(counts_of({loads}).modelled_cycles);
  };
  EXPECT_NEAR(rate_of(kVectorLoads, true), 32, 0.5);
  EXPECT_NEAR(rate_of(kUnalignedLoads, true), 21.3, 0.5);
  EXPECT_NEAR(rate_of(kUnalignedLoads, false), 3.6, 0.1);
}

TEST_F(MemoryModel, ItsOwnStubsAddNoPackets) {
  const std::vector<Sweep> sweeps(50, {kFetchBox, 1});
  const std::vector<Sweep> with_fetches_to_l1(50, {kFetchedScalarLoads, 3, 128, 0, 15});
  const auto cycles = [&] {
    return std::pair(counts_of(sweeps).issue_cycles, counts_of(with_fetches_to_l1).issue_cycles);
  };
  const auto modelled = cycles();
  TearDown();
  const ScopedVariable without("STAFFA_EMULATOR_MEMORY", 0);
  SetUp();
  EXPECT_EQ(counts_of(sweeps).modelled_cycles, 0);
  EXPECT_NEAR(modelled.first, cycles().first, 20);
  EXPECT_NEAR(modelled.second, cycles().second, 20);
}

}  // namespace
}  // namespace staffa::testing::memory_model
