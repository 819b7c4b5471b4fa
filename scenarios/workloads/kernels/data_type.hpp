#pragma once

#include "base/names.hpp"

namespace fabricast {

enum class DataType { bf16, fp8, int8, int4, nvfp4, mxfp4 };
inline constexpr EnumNames<DataType, 6> data_type_names{
    "type", {"bf16", "fp8", "int8", "int4", "nvfp4", "mxfp4"}};

}  // namespace fabricast
