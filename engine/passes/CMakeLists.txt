fusescope_layer(passes DEPENDS fusion USES nlohmann_json::nlohmann_json)
