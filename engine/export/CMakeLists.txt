fusescope_layer(export DEPENDS diagram pipeline USES nlohmann_json::nlohmann_json)
fusescope_embed(export host_program host_program.inc)
