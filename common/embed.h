#pragma once

/* Defines `symbol` as the text of a file. CMake must list the file in the source's OBJECT_DEPENDS.
 */
#define EMBED(symbol, path)                        \
    __asm__(".pushsection .rodata\n" #symbol ":\n" \
            ".incbin \"" path "\"\n"               \
            ".byte 0\n"                            \
            ".popsection");                        \
    extern __attribute__((visibility("hidden"))) const char(symbol)[]
