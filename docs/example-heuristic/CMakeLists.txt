cmake_minimum_required(VERSION 3.16)
project(ExampleHeuristic CXX)

find_package(Fusescope REQUIRED)
add_executable(example-heuristic main.cpp)
target_link_libraries(example-heuristic PRIVATE Fusescope::engine)
