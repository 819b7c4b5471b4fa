#pragma once

#include <variant>

#include "api/command.hpp"
#include "calibrate/logs/log.hpp"
#include "scenarios/workloads/models/model.hpp"
#include "scenarios/workloads/serving/request_log.hpp"
#include "topologies/import/dumps.hpp"

namespace fabricast {

struct InspectRequest {
  std::string file;
};

struct TopologyDump {
  DumpKind kind = DumpKind::nccl_topology;
  DetectedMachine machine;
};

struct InspectResult : Result {
  explicit InspectResult(InspectRequest given);
  [[nodiscard]] Value fields() const override;
  [[nodiscard]] Value rows() const override;

  InspectRequest request;
  std::variant<Log, Model, TopologyDump, RequestLog> content;
};

}  // namespace fabricast
