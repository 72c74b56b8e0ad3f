cmake_minimum_required(VERSION 3.16)
project(user LANGUAGES C)

find_package(farside REQUIRED)
add_executable(program ../program.c)
target_link_libraries(program PRIVATE farside::farside)
add_executable(mpi_program ../mpi_program.c)
target_link_libraries(mpi_program PRIVATE farside::mpi)
