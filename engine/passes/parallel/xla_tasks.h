#pragma once

#include "engine/analysis/cost.h"
#include "engine/trace/partition_log.h"

namespace fusescope {

struct XlaTaskOptions {
  CostRevision revision = CostRevision::Today;
  bool simpleModel = false;
  std::int64_t maxParallelism = kDefaultCpuCount;
  std::int64_t cpuCount = kDefaultCpuCount;
};

// XLA:CPU's choice of how many tasks a kernel should have.
class XlaTaskRule {
 public:
  XlaTaskRule(const Module& module, const XlaTaskOptions& options);
  XlaTaskTarget targetOf(const Instruction& kernel) const;

 private:
  const Module& module_;
  XlaTaskOptions options_;
  std::vector<bool> entered_;     // By computation.
  std::vector<bool> hasFigures_;  // By instruction.
};

// Into how many pieces XLA cuts each outer dimension, most major first, for that many tasks. Empty if it cuts none.
Dims partitionCounts(const Shape& shape, std::int64_t tasks);

// The array whose loop is cut: of several results, the first.
const Shape& partitionedShape(const Instruction& kernel);

}  // namespace fusescope
