cmake_minimum_required(VERSION 3.24)
project(drift CXX)

find_package(reelmark 0.1 REQUIRED)
add_executable(drift drift.cpp)
target_link_libraries(drift PRIVATE reelmark::reelmark)
