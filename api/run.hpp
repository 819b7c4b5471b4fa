#pragma once

#include "api/command.hpp"

namespace fabricast {

enum class Disk { allowed, forbidden };

/// Writes nothing. It refuses, before the work, an output that is unwritable, is named twice, or is
/// an input. With the disk forbidden it reads no file, however that is named.
std::unique_ptr<Result> run_command(const Arguments& arguments, Disk disk = Disk::allowed);

/// Writes all of the result's files, or none if one of them is an input or is named twice.
void write_files(const Arguments& arguments, const Result& result);

/// The command's JSON, from its `fields` and `warnings`.
Value document_of(Value fields, const Warnings& warnings);

}  // namespace fabricast
