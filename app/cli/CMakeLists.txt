fusescope_layer(cli DEPENDS pipeline USES CLI11::CLI11 nlohmann_json::nlohmann_json)
