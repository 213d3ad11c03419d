fusescope_layer(kernel DEPENDS analysis USES nlohmann_json::nlohmann_json)

fusescope_embed(kernel devices device_files.inc)
