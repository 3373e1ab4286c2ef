// The known-answer test of the matrix unit. No program uses a form of its instructions that has not passed.
#pragma once

#include "backends/device.h"
#include "backends/hexagon/target.h"

namespace staffa::hexagon {

class Connection;

struct UnitTrial {
  // Fails if the call does, which loses the connection.
  static UnitTrial run(Connection& connection);
  // Of a chip that should have a unit, and whose unit is not used.
  static UnitTrial lacking(std::string why) {
    return {.report = {.state = std::move(why)}, .is_worth_a_note = true};
  }

  std::optional<MatrixUnit> unit;  // Absent unless some form is right.
  DeviceReport::MatrixUnit report;
  bool is_worth_a_note = false;  // The chip should have a unit, and not all of it is used.
  bool is_final = true;          // Else the unit was busy, and a later session may get it.
};

}  // namespace staffa::hexagon
