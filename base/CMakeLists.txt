fabricast_layer(formats PRIVATE Threads::Threads Boost::headers toml11::toml11 nlohmann_json::nlohmann_json ICU::i18n ICU::uc)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
