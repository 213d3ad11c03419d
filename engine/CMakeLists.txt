# Each layer depends only on those before it.
foreach(layer hlo system analysis kernel trace fusion passes codegen runtime import diagram pipeline export api)
  add_subdirectory(${layer})
endforeach()
