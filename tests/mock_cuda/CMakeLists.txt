# Stands in for both libcuda.so.1 and libcublas.so.
add_library(fusescope_mock_cuda SHARED mock_cuda.cpp)
target_include_directories(fusescope_mock_cuda INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
