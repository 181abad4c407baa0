function(read_as_initializer result file)
    file(READ "${file}" bytes HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
    set(${result} "{${bytes}0}" PARENT_SCOPE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
endfunction()

# Writes a C file that holds `file` as `const char NAME[]`.
function(embed output name file)
    read_as_initializer(text "${file}")
    file(CONFIGURE OUTPUT "${output}" CONTENT "const char ${name}[] = ${text};\n" @ONLY)
endfunction()

# embed_table(OUTPUT NAME FOLDER FILE...) writes `const char *const NAME[][2]`: each file's name
# (less any .ini) and text, and then a row of nulls.
function(embed_table output name folder)
    foreach(file IN LISTS ARGN)
        read_as_initializer(text "${folder}/${file}")
        string(REGEX REPLACE "\\.ini$" "" key "${file}")
        string(APPEND rows "{\"${key}\", (const char[])${text}},\n")
    endforeach()
    file(CONFIGURE OUTPUT "${output}" CONTENT "const char *const ${name}[][2] = {${rows}{0, 0}};\n" @ONLY)
endfunction()
