fusescope_layer(hlo USES nlohmann_json::nlohmann_json)
target_link_libraries(fusescope_hlo PUBLIC
  absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::inlined_vector absl::statusor absl::str_format
  absl::strings)
