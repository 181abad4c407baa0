# embed(OUTPUT NAME FILE...) writes a C file that holds the joined files as `const char NAME[]`.
function(embed output name)
    set(bytes "")
    foreach(file IN LISTS ARGN)
        file(READ "${file}" hex HEX)
        string(APPEND bytes "${hex}")
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
    endforeach()

    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
    file(CONFIGURE OUTPUT "${output}" CONTENT "const char ${name}[] = {${bytes}0};\n" @ONLY)
endfunction()
