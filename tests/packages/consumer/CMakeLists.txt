cmake_minimum_required(VERSION 3.10)
project(consumer C)

find_package(tensortrace 99 QUIET)
if(tensortrace_FOUND)
  message(FATAL_ERROR "A version that is too old was accepted")
endif()
find_package(tensortrace 0.1 REQUIRED)
find_package(tensortrace REQUIRED) # as a second part of a project would

add_executable(header header.c)
target_link_libraries(header tensortrace::header)
foreach(kind shared static)
  add_executable(${kind} library.c)
  target_link_libraries(${kind} tensortrace::${kind})
endforeach()
