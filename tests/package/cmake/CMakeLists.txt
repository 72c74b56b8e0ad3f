cmake_minimum_required(VERSION 3.16)
project(user LANGUAGES CXX)

find_package(farside 2 QUIET)
if(farside_FOUND)
  message(FATAL_ERROR "farside ${farside_VERSION} passed for version 2")
endif()

find_package(farside 1.0 REQUIRED)
add_executable(program ../program.cpp)
target_link_libraries(program PRIVATE farside::farside)
