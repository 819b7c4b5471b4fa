#pragma once

#include <memory>

#include "../measure/device.hpp"

namespace fabricast::probe {

/// Starts CUDA, after which the process must not fork. Throws NoGpu if there is none.
std::unique_ptr<Device> make_cuda_device();

}  // namespace fabricast::probe
