cmake_minimum_required(VERSION 3.18)
project(fp8swap VERSION 0.1.0 LANGUAGES C
    DESCRIPTION "find which operations of a PyTorch model can go to FP8, and at what cost")

set(GRAMMAR_DIR "${CMAKE_SOURCE_DIR}/build/grammar" CACHE PATH "tree-sitter-python 0.23.6, as ./run fetches it")
set(SANITIZE "" CACHE STRING "For -fsanitize=, such as address,undefined or thread")
option(WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
if(GRAMMAR_DIR STREQUAL "${CMAKE_SOURCE_DIR}/build/grammar")
    execute_process(COMMAND bash -c "source ./run && fetch_grammar npm git"
        WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
endif()
if(NOT EXISTS "${GRAMMAR_DIR}/src/parser.c")
    message(FATAL_ERROR "No grammar in ${GRAMMAR_DIR}. Pass -DGRAMMAR_DIR=FOLDER with an unpacked copy.")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(SANITIZE)
    add_compile_options(-fsanitize=${SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${SANITIZE})
    set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O1 -g1") # much quicker to compile
else()
    set(fastest -O3)
endif()

# Others' code, so it is built before our warnings are switched on.
add_library(grammar STATIC ${GRAMMAR_DIR}/src/parser.c ${GRAMMAR_DIR}/src/scanner.c)
target_include_directories(grammar PRIVATE ${GRAMMAR_DIR}/src)
target_compile_options(grammar PRIVATE -fno-sanitize=all ${fastest})

add_compile_options(-Wall -Wextra $<$<BOOL:${WERROR}>:-Werror>)
add_subdirectory(gpu/emu)

add_compile_definitions(_GNU_SOURCE VERSION="${PROJECT_VERSION}" SOURCE_FOLDER="${CMAKE_SOURCE_DIR}")
include_directories(${CMAKE_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(library tree-sitter libgit2 jansson libcurl libarchive ncursesw)
    pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()

# Its calls to itself are much quicker without the dynamic linker in between.
find_library(TREE_SITTER NAMES libtree-sitter.a tree-sitter HINTS ${tree-sitter_LIBRARY_DIRS} REQUIRED)

file(GLOB base_sources CONFIGURE_DEPENDS base/*.c)
add_library(base STATIC ${base_sources})
target_compile_options(base PRIVATE ${fastest})

embed(${CMAKE_BINARY_DIR}/highlight_query.c highlight_query ${GRAMMAR_DIR}/queries/highlights.scm)
file(GLOB_RECURSE rewrite_sources CONFIGURE_DEPENDS rewrite/*.c)
add_library(rewrite STATIC ${rewrite_sources} ${CMAKE_BINARY_DIR}/highlight_query.c)
target_compile_options(rewrite PRIVATE ${fastest})
target_include_directories(rewrite PRIVATE ${tree-sitter_INCLUDE_DIRS})
target_link_libraries(rewrite
    PUBLIC base
    PRIVATE grammar ${TREE_SITTER} PkgConfig::libgit2 Threads::Threads)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.c)
add_library(core STATIC ${core_sources})
set_source_files_properties(core/lab/matrix.c PROPERTIES COMPILE_OPTIONS "${fastest}")
target_link_libraries(core
    PUBLIC rewrite fp8emu_static PkgConfig::jansson
    PRIVATE PkgConfig::libgit2 PkgConfig::libcurl PkgConfig::libarchive)

# The themes are built in, as a table of names and texts.
file(GLOB theme_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/themes themes/*.ini)
embed_table(${CMAKE_BINARY_DIR}/themes.c built_in_themes ${CMAKE_SOURCE_DIR}/themes ${theme_files})

file(GLOB_RECURSE ui_sources CONFIGURE_DEPENDS ui/*.c)
list(FILTER ui_sources EXCLUDE REGEX "/ui/(main|install/generate)[.]c$")
add_library(ui STATIC ${ui_sources} ${CMAKE_BINARY_DIR}/themes.c)
target_link_libraries(ui PUBLIC core PkgConfig::ncursesw m)

add_executable(fp8swap ui/main.c)
target_link_libraries(fp8swap PRIVATE ui)

include(ui/install/install.cmake)

pkg_check_modules(cmocka QUIET IMPORTED_TARGET cmocka)
if(cmocka_FOUND)
    file(GLOB unit_sources CONFIGURE_DEPENDS tests/unit/*.c)
    add_executable(unit_tests EXCLUDE_FROM_ALL ${unit_sources})
    target_link_libraries(unit_tests PRIVATE ui PkgConfig::cmocka)
    target_compile_definitions(unit_tests PRIVATE SOURCE_FOLDER="${CMAKE_SOURCE_DIR}")
endif()

if(SANITIZE MATCHES fuzzer)
    add_executable(fuzz EXCLUDE_FROM_ALL tests/fuzz/targets.c tests/fuzz/mutate.c)
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
    add_executable(fuzz EXCLUDE_FROM_ALL tests/fuzz/targets.c tests/fuzz/replay.c)
endif()
target_link_libraries(fuzz PRIVATE ui)
