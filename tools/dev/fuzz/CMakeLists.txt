# Links only with the `fuzz` preset, whose flags instrument every layer.
add_executable(fabricast-fuzz fuzz.cpp)
target_link_libraries(fabricast-fuzz PRIVATE fabricast_calibrate)
target_link_options(fabricast-fuzz PRIVATE -fsanitize=fuzzer)
fabricast_warnings(fabricast-fuzz)
