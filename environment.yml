# Everything needed to build fabricast without root. See docs/install.md.
name: fabricast
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - benchmark
  - cli11
  - cpp-httplib
  - doctest
  - eigen
  - fmt
  - icu
  - libboost-devel
  - nlohmann_json
  - pugixml
  - toml11
