fusescope_layer(trace DEPENDS kernel USES nlohmann_json::nlohmann_json)
