# Somebody else's project, which knows Gangway only as it is installed. See test_library.py.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C)

find_package(gangway 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(consumer consumer.c)
target_compile_options(consumer PRIVATE -Wall -Wextra -Werror)
target_link_libraries(consumer PRIVATE gangway::gangway Threads::Threads)
