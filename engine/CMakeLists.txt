# Each layer depends only on those before it.
foreach(layer hlo analysis kernel trace fusion passes codegen runtime import diagram pipeline export)
  add_subdirectory(${layer})
endforeach()
