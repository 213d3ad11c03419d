# Each layer depends only on those before it.
foreach(layer hlo analysis kernel trace fusion passes codegen runtime import diagram pipeline)
  add_subdirectory(${layer})
endforeach()
