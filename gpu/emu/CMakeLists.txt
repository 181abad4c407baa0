# libfp8emu. This folder also builds alone: cmake -S gpu/emu -B build && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(fp8emu C)

include(embed.cmake)
find_package(Threads REQUIRED)

set(here ${CMAKE_CURRENT_SOURCE_DIR})
embed(${CMAKE_CURRENT_BINARY_DIR}/kernel_source.c kernel_source
      ${here}/rounding.h ${here}/layout.h ${here}/cuda/kernels.cu)

file(GLOB sources CONFIGURE_DEPENDS *.c cuda/*.c)
add_library(fp8emu_objects OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/kernel_source.c)
set_target_properties(fp8emu_objects PROPERTIES
    C_STANDARD 11 C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(fp8emu_objects PRIVATE _GNU_SOURCE)
target_compile_options(fp8emu_objects PRIVATE
    -Wall -Wextra -O3 -ffp-contract=off -fno-trapping-math)
target_link_libraries(fp8emu_objects PUBLIC m ${CMAKE_DL_LIBS} Threads::Threads)

add_library(fp8emu SHARED)
target_link_libraries(fp8emu PRIVATE fp8emu_objects)
set_target_properties(fp8emu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
