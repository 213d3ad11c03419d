fusescope_layer(export DEPENDS diagram pipeline USES nlohmann_json::nlohmann_json)
